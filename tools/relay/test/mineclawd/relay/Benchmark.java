package mineclawd.relay;

import static mineclawd.relay.Rig.ALEX;
import static mineclawd.relay.Rig.SAM;

import java.io.IOException;
import java.lang.management.ManagementFactory;
import java.lang.management.ThreadMXBean;
import java.util.Arrays;
import java.util.Collections;
import java.util.List;
import java.util.UUID;

/**
 * Prints what the library costs the game thread, on a live loopback link with 100 players online and a game that
 * does nothing. Each figure is that thread's CPU time for one operation, in the median batch after a warm-up.
 */
public final class Benchmark extends Rig {
    private static final int PLAYERS = 100;
    private static final int BATCHES = 201;
    private static final int BATCH_SIZE = 200;
    private static final ThreadMXBean CLOCK = ManagementFactory.getThreadMXBean();
    private static final List<String> SHORT_OUTPUT = List.of("Set the time to 1000");
    private static final List<String> LONG_OUTPUT = Collections.nCopies(1_000, "x".repeat(10));

    private int delivered;

    private interface Step {
        void run() throws Exception;
    }

    private Benchmark() throws IOException {}

    public static void main(String[] arguments) throws Exception {
        Benchmark game = new Benchmark();
        try {
            game.measureAll();
        } finally {
            game.close();
        }
    }

    private void measureAll() throws Exception {
        timing = new Timing(Check.PATIENCE_MS, 600_000, 600_000, 100, 100, Check.PATIENCE_MS);
        link();
        Threads.daemon("server", this::actAsServer).start();
        for (int i = 1; i < PLAYERS; i++) {
            relay.playerJoined(new UUID(9, i), "Player" + i);
        }
        byte[] answer = new byte[100];
        fromMod("playerJoined and playerLeft", () -> {
            relay.playerJoined(SAM, "Sam");
            relay.playerLeft(SAM);
        });
        fromMod("clientPacket, 100 bytes", () -> relay.clientPacket(ALEX, Channels.QUESTION_RESPONSE, answer));
        fromMod("playerChatted, ordinary chat", () -> relay.playerChatted(ALEX, "hello"));
        fromMod("playerTyped", () -> relay.playerTyped(ALEX, "mclawd make it daytime"));
        fromMod("Scripts.request", () -> Scripts.request("", "", "make it daytime"));
        Step drain = () -> relay.suggest(ALEX, "mineclawd ").join();
        measure("suggest", BATCHES, BATCH_SIZE, drain, () -> repeat(() -> relay.suggest(ALEX, "mineclawd se")));
        measure("playerTyped alone, waking the writer", 501, 1, () -> Thread.sleep(1),
                () -> relay.playerTyped(ALEX, "mclawd make it daytime"));

        Frame delta = new Frame(ALEX, Channels.STREAM_EVENT,
                new StreamEvent(ALEX.toString(), 1, "a few words ").body());
        Frame screen = new BodyWriter().string("x".repeat(50_000), Limits.SCREEN_UNITS)
                .toFrame(ALEX, Channels.OPEN_SESSIONS);
        fromServer("a stream event", () -> send(delta));
        fromServer("a screen of 50 KB", () -> send(screen));
        fromServer("chat to 100 players",
                () -> send(ALEX, "bridge:chat", new BodyWriter().u8(2).string("{}", 9).string("hi", 9)));
        fromServer("a call", () -> call(ALEX, 1, 60_000, 2, "run_command", "short"));
        fromServer("a call with 1,000 lines of output", () -> call(ALEX, 1, 60_000, 2, "run_command", "long"));
        Check.that(relay.isLinked() && log.size() == 1, "the link did not last: " + log);
    }

    private void fromMod(String name, Step step) throws Exception {
        measure(name, BATCHES, BATCH_SIZE, () -> Thread.sleep(1), () -> repeat(step));
    }

    private void fromServer(String name, Step send) throws Exception {
        measure(name, BATCHES / 5, BATCH_SIZE, () -> {
            repeat(send);
            // Read after the batch, and not on the game thread: once it has taken effect, the batch is queued.
            send(ALEX, "bridge:await_chat", new BodyWriter().u8(1));
            Check.eventually(() -> relay.playerChatted(ALEX, ""));
            delivered = 0;
        }, () -> {
            while (delivered < BATCH_SIZE) {
                tasks.take().run();
            }
        });
    }

    private static void measure(String name, int batches, int size, Step prepare, Step batch) throws Exception {
        long[] nanos = new long[batches];
        for (int i = 0; i < batches; i++) {
            prepare.run();
            long start = CLOCK.getCurrentThreadCpuTime();
            batch.run();
            nanos[i] = CLOCK.getCurrentThreadCpuTime() - start;
        }
        long[] warm = Arrays.stream(nanos).skip(batches / 2).sorted().toArray();
        System.out.printf("%-36s %,8d ns%n", name, warm[warm.length / 2] / size);
    }

    private static void repeat(Step step) throws Exception {
        for (int i = 0; i < BATCH_SIZE; i++) {
            step.run();
        }
    }

    private void actAsServer() {
        try {
            while (true) {
                Frame frame = next();
                if (frame.channel().equals("bridge:suggest")) {
                    send(ALEX, "bridge:suggestions",
                            new BodyWriter().varInt(frame.reader().varInt()).varInt(0).varInt(0));
                }
            }
        } catch (IOException closed) {
            // The benchmark is over.
        }
    }

    @Override
    public void sendPacket(UUID player, String channel, byte[] body) {
        delivered++;
    }

    @Override
    public void sendChat(UUID player, String component, String plain) {
        delivered += player.equals(ALEX) ? 1 : 0;
    }

    @Override
    public Result runCommand(UUID player, int level, String command) {
        delivered++;
        return Result.done(1, command.equals("long") ? LONG_OUTPUT : SHORT_OUTPUT);
    }
}
