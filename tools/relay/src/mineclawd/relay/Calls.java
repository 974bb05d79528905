package mineclawd.relay;

import static java.util.concurrent.TimeUnit.MILLISECONDS;

import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.UUID;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CompletionException;
import java.util.concurrent.CompletionStage;
import java.util.concurrent.Future;
import java.util.concurrent.ScheduledExecutorService;
import java.util.concurrent.atomic.AtomicBoolean;
import mineclawd.relay.Result.Status;

/** Runs {@code bridge:call} on the game thread: at most once, only in time, and never above the player's level. */
final class Calls {
    private static final String RUN_COMMAND = "run_command";
    private static final int LEAST_LEVEL = 2;
    /** Leaves room in a frame for its header, the result's numbers and an ellipsis. */
    private static final int MAX_OUTPUT_BYTES = Limits.FRAME_BYTES - 128;
    private static final Result EXPIRED = refusal(Status.EXPIRED, "The game was too busy to start this in time.");

    private final Players players;
    private final GameQueue gameQueue;
    private final ScheduledExecutorService timer;
    private final Map<String, Method> methods;
    private volatile Thread runningOn;

    Calls(Game game, Players players, GameQueue gameQueue, ScheduledExecutorService timer) {
        this.players = players;
        this.gameQueue = gameQueue;
        this.timer = timer;
        methods = new HashMap<>(game.methods());
        methods.put(RUN_COMMAND, Method.immediate((player, level, arguments) -> arguments.isEmpty()
                ? Result.failed(List.of("No command was given."))
                : game.runCommand(player, level, arguments.get(0))));
    }

    List<String> offered() {
        return methods.keySet().stream().sorted().toList();
    }

    /** Whether this thread is inside a call, where whatever seems to come from a person comes from the agent. */
    boolean insideCall() {
        return runningOn == Thread.currentThread();
    }

    void receive(Link link, Frame frame) throws InterruptedException {
        BodyReader body = frame.reader();
        int id = body.varInt();
        int limitMs = body.varInt();
        int level = body.u8();
        String name = body.string(Limits.NAME_UNITS);
        List<String> arguments = body.strings(Limits.SCREEN_UNITS);
        UUID player = frame.player();
        Method method = methods.get(name);
        if (method == null) {
            link.send(resultFrame(player, id, refusal(Status.UNSUPPORTED, "This game has no method " + name + ".")));
            return;
        }
        long deadline = System.nanoTime() + MILLISECONDS.toNanos(limitMs);
        // The timer answers for a stalled game thread. Whichever claims the call first decides its fate.
        AtomicBoolean claimed = new AtomicBoolean();
        Future<?> expiry = timer.schedule(() -> {
            if (claimed.compareAndSet(false, true)) {
                link.send(resultFrame(player, id, EXPIRED));
            }
        }, limitMs, MILLISECONDS);
        gameQueue.add(frame, () -> {
            if (link.reason() == null && System.nanoTime() - deadline < 0 && claimed.compareAndSet(false, true)) {
                expiry.cancel(false);
                // Long output is encoded off the game thread. It goes to this link alone, as a new one reuses IDs.
                start(method, player, level, arguments).whenCompleteAsync((result, error) ->
                        link.send(resultFrame(player, id, result != null ? result : failure(error))), timer);
            }
        });
    }

    static Frame resultFrame(UUID player, int id, Result result) {
        BodyWriter lines = new BodyWriter();
        int count = 0;
        for (String line : result.lines()) {
            byte[] encoded = new BodyWriter().string(line, Limits.TEXT_UNITS).toBytes();
            count++;
            if (lines.size() + encoded.length > MAX_OUTPUT_BYTES) {
                lines.string(BodyWriter.ELLIPSIS, Limits.TEXT_UNITS);
                break;
            }
            lines.bytes(encoded);
        }
        return new BodyWriter()
                .varInt(id).u8(result.status().ordinal()).varInt(result.value()).varInt(count).bytes(lines.toBytes())
                .toFrame(player, "bridge:result");
    }

    private CompletionStage<Result> start(Method method, UUID player, int askedLevel, List<String> arguments) {
        runningOn = Thread.currentThread();
        try {
            int level = Math.min(askedLevel, players.level(player));
            return level < LEAST_LEVEL
                    ? CompletableFuture.completedFuture(refusal(Status.DENIED, "This needs permission level 2."))
                    : Objects.requireNonNull(method.start(player, level, arguments), "the method gave no result");
        } catch (Exception | StackOverflowError | LinkageError error) {
            // A script that recurses without end, or a mod built for another version, must not stop the game.
            return CompletableFuture.failedFuture(error);
        } finally {
            runningOn = null;
        }
    }

    private static Result failure(Throwable error) {
        Throwable cause = error instanceof CompletionException ? error.getCause() : error;
        return Result.failed(List.of(cause == null ? "The game gave no result." : cause.toString()));
    }

    private static Result refusal(Status status, String why) {
        return new Result(status, 0, List.of(why));
    }
}
