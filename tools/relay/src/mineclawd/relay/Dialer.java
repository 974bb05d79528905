package mineclawd.relay;

import static java.util.concurrent.TimeUnit.MILLISECONDS;

import java.io.IOException;
import java.nio.file.Path;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.ScheduledExecutorService;
import java.util.function.Consumer;

/** Keeps a link up: dials, shakes hands, reads until the link ends, and tries again with back-off. */
final class Dialer {
    /** Told of each link that passes the handshake, on the dialing thread. */
    interface Listener {
        void linked(Link link);

        void received(Link link, Frame frame) throws InterruptedException;

        void unlinked();
    }

    private static final Goodbye STOPPING = new Goodbye(Goodbye.SHUTDOWN, "the game is stopping");

    private final Path gameDir;
    private final Handshake handshake;
    private final Listener listener;
    private final ScheduledExecutorService timer;
    private final Timing timing;
    private final Consumer<String> log;
    private final CountDownLatch stopping = new CountDownLatch(1);
    private final CompletableFuture<Void> stopped = new CompletableFuture<>();
    private volatile Link current;
    private int retryMs;
    private String lastReport = "";

    Dialer(Path gameDir, Handshake handshake, Listener listener, ScheduledExecutorService timer, Timing timing,
            Consumer<String> log) {
        this.gameDir = gameDir;
        this.handshake = handshake;
        this.listener = listener;
        this.timer = timer;
        this.timing = timing;
        this.log = log;
        retryMs = timing.firstRetry();
    }

    void start() {
        Threads.daemon("reader", this::run).start();
    }

    CompletableFuture<Void> stop() {
        stopping.countDown();
        Link link = current;
        if (link != null) {
            link.close(STOPPING);
        }
        return stopped;
    }

    private void run() {
        try {
            while (!isStopping()) {
                long fileTime = fileTime();
                attempt();
                pause(fileTime);
            }
        } catch (InterruptedException interrupted) {
            report("The relay's thread was interrupted, so it has stopped.");
        } finally {
            stopped.complete(null);
        }
    }

    private void attempt() throws InterruptedException {
        BridgeFile server;
        try {
            server = BridgeFile.read(gameDir);
        } catch (IOException error) {
            report("Waiting for mineclawd-net: " + error.getMessage());
            return;
        }
        Link link = new Link(timer, timing);
        current = link;
        try {
            if (!isStopping()) {
                link.connect(server);
                handshake.perform(link, server);
                link.establish();
                report("Linked to mineclawd-net at " + server);
                serve(link);
            }
        } catch (IOException | RuntimeException error) {
            if (error instanceof Goodbye goodbye) {
                link.close(goodbye);
            }
            report("No link to mineclawd-net at " + server + ": " + (link.reason() == null ? error : link.reason()));
        } finally {
            link.finish();
        }
    }

    private void serve(Link link) throws IOException, InterruptedException {
        retryMs = timing.firstRetry();
        listener.linked(link);
        try {
            while (true) {
                listener.received(link, link.receive());
            }
        } finally {
            listener.unlinked();
            // Heeded only here, from a server that has proved itself: a stranger must not switch the relay off.
            if (link.reason() != null && link.reason().code.equals(Goodbye.REPLACED)) {
                report("Another relay has taken over this game, so this one stops until the game restarts.");
                stopping.countDown();
            }
        }
    }

    /** A server that starts writes the file anew, which ends the wait early. */
    private void pause(long fileTime) throws InterruptedException {
        for (int waitedMs = 0; waitedMs < retryMs; waitedMs += timing.firstRetry()) {
            if (stopping.await(timing.firstRetry(), MILLISECONDS) || fileTime() != fileTime) {
                retryMs = timing.firstRetry();
                return;
            }
        }
        retryMs = Math.min(2 * retryMs, timing.longestRetry());
    }

    private long fileTime() {
        return BridgeFile.path(gameDir).toFile().lastModified();
    }

    private boolean isStopping() {
        return stopping.getCount() == 0;
    }

    /** A server that is down for a day costs one line of log. */
    private void report(String line) {
        if (!line.equals(lastReport)) {
            lastReport = line;
            log.accept(line);
        }
    }
}
