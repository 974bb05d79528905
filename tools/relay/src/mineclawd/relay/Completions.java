package mineclawd.relay;

import static java.util.concurrent.TimeUnit.MILLISECONDS;

import java.util.Map;
import java.util.UUID;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.Future;
import java.util.concurrent.ScheduledExecutorService;
import java.util.concurrent.atomic.AtomicInteger;

/** Matches {@code bridge:suggestions} to the {@code bridge:suggest} that asked for them. */
final class Completions {
    private static final int MAX_PENDING = 1_024;
    private static final int ANSWER_WITHIN_MS = 3_000;

    private record Pending(CompletableFuture<Suggestions> answer, int lineUnits) {}

    private final Players players;
    private final ScheduledExecutorService timer;
    private final Map<Integer, Pending> pending = new ConcurrentHashMap<>();
    private final AtomicInteger lastId = new AtomicInteger();

    Completions(Players players, ScheduledExecutorService timer) {
        this.players = players;
        this.timer = timer;
    }

    CompletableFuture<Suggestions> ask(UUID player, String line) {
        int id = lastId.incrementAndGet();
        Frame frame = new BodyWriter()
                .varInt(id).u8(players.level(player)).string(line, Limits.TEXT_UNITS)
                .toFrame(player, "bridge:suggest");
        CompletableFuture<Suggestions> answer = new CompletableFuture<>();
        pending.put(id, new Pending(answer, line.length()));
        if (pending.size() <= MAX_PENDING && players.offer(frame)) {
            Future<?> expiry = timer.schedule(() -> settle(id, Suggestions.NONE), ANSWER_WITHIN_MS, MILLISECONDS);
            answer.thenRun(() -> expiry.cancel(false));
        } else {
            settle(id, Suggestions.NONE);
        }
        return answer;
    }

    void receive(BodyReader body) {
        settle(body.varInt(), new Suggestions(body.varInt(), body.strings(Limits.LABEL_UNITS)));
    }

    void abandonAll() {
        pending.keySet().forEach(id -> settle(id, Suggestions.NONE));
    }

    private void settle(int id, Suggestions found) {
        Pending asked = pending.remove(id);
        if (asked != null) {
            asked.answer().complete(found.start() >= 0 && found.start() <= asked.lineUnits()
                    ? found : Suggestions.NONE);
        }
    }
}
