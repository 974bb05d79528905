package mineclawd.relay;

import static java.util.concurrent.TimeUnit.MILLISECONDS;

import java.util.Queue;
import java.util.concurrent.ConcurrentLinkedQueue;
import java.util.concurrent.Executor;
import java.util.concurrent.Semaphore;
import java.util.concurrent.atomic.AtomicBoolean;

/**
 * Work for the game thread, done in order and in short turns.
 *
 * <p>The game holds at most one turn at a time. So when it runs its own tasks inside one of ours, as it does
 * during a reload, no later task of ours starts early.
 */
final class GameQueue {
    static final int MAX_WAITING_BYTES = 16 << 20;
    private static final long TURN_NANOS = 2_000_000;

    private record Task(Runnable work, int bytes) {}

    private final Game game;
    private final Executor offGameThread;
    private final Timing timing;
    private final Queue<Task> tasks = new ConcurrentLinkedQueue<>();
    private final Semaphore room = new Semaphore(MAX_WAITING_BYTES);
    private final AtomicBoolean turnRequested = new AtomicBoolean();

    GameQueue(Game game, Executor offGameThread, Timing timing) {
        this.game = game;
        this.offGameThread = offGameThread;
        this.timing = timing;
    }

    /** Queues what a frame asks for. While the queue is full this waits, and so the server must wait too. */
    void add(Frame cause, Runnable work) throws InterruptedException {
        if (!room.tryAcquire(cause.weight(), timing.stalledGame(), MILLISECONDS)) {
            throw new Goodbye(Goodbye.SLOW_READER, "the game thread has stalled");
        }
        tasks.add(new Task(work, cause.weight()));
        requestTurn();
    }

    /** Queues what must follow the end of a link, however full the queue is. */
    void addLast(Runnable work) {
        tasks.add(new Task(work, 0));
        requestTurn();
    }

    /** Runs a call into the mod, whose failure must cost nothing else. */
    void guarded(Runnable work) {
        try {
            work.run();
        } catch (RuntimeException error) {
            game.log("The game failed at something that the relay asked of it: " + error);
        }
    }

    private void requestTurn() {
        if (turnRequested.compareAndSet(false, true)) {
            try {
                game.execute(this::takeTurn);
            } catch (RuntimeException refused) {
                turnRequested.set(false);
                game.log("The game thread takes no tasks: " + refused);
            }
        }
    }

    private void takeTurn() {
        long start = System.nanoTime();
        try {
            Task task;
            while (System.nanoTime() - start < TURN_NANOS && (task = tasks.poll()) != null) {
                room.release(task.bytes());
                guarded(task.work());
            }
        } finally {
            turnRequested.set(false);
            if (!tasks.isEmpty()) {
                // Asked from its own thread, a game may run the next turn at once.
                offGameThread.execute(this::requestTurn);
            }
        }
    }
}
