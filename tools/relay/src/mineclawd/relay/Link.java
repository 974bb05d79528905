package mineclawd.relay;

import static java.util.concurrent.TimeUnit.MILLISECONDS;
import static java.util.concurrent.TimeUnit.NANOSECONDS;

import java.io.BufferedInputStream;
import java.io.BufferedOutputStream;
import java.io.DataInputStream;
import java.io.EOFException;
import java.io.FilterInputStream;
import java.io.IOException;
import java.io.InputStream;
import java.io.OutputStream;
import java.net.InetSocketAddress;
import java.net.Proxy;
import java.net.Socket;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.Future;
import java.util.concurrent.ScheduledExecutorService;

/**
 * One connection: frames in, a bounded queue of frames out, the silence timer, and an orderly close.
 *
 * <p>One thread connects, receives and finishes. Any thread may send and close, and never waits on the socket.
 */
final class Link {
    static final int MAX_UNSENT_BYTES = 16 << 20;
    /** Past this, what players and scripts cause is refused, so that they cannot cost the link. */
    static final int CONGESTED_BYTES = 4 << 20;
    private static final int BUFFER_BYTES = 64 << 10;
    private static final int CLOSE_WITHIN_MS = 1_000;

    private final Socket socket = new Socket(Proxy.NO_PROXY);
    private final ScheduledExecutorService timer;
    private final Timing timing;
    private DataInputStream in;
    private Thread writer;
    private int maxFrameBytes = Limits.HANDSHAKE_FRAME_BYTES;
    private volatile long lastHeardNanos;
    private volatile Goodbye reason;

    // Guarded by this.
    private List<Frame> unsent = new ArrayList<>();
    private int unsentBytes;
    private Future<?> alarm;
    private int pings;

    Link(ScheduledExecutorService timer, Timing timing) {
        this.timer = timer;
        this.timing = timing;
    }

    void connect(BridgeFile server) throws IOException {
        socket.connect(new InetSocketAddress(server.host(), server.port()), timing.handshake());
        socket.setTcpNoDelay(true);
        setAlarm(timing.handshake(), () -> close(new Goodbye(Goodbye.TIMEOUT, "the handshake took too long")));
        Socket stream = server.pin().isEmpty() ? socket : PinnedTls.secure(socket, server);
        in = new DataInputStream(new BufferedInputStream(new Heard(stream.getInputStream()), BUFFER_BYTES));
        writer = Threads.daemon("writer", () -> writeUntilClosed(stream));
        writer.start();
    }

    /** The handshake is over: frames may be large, and silence is watched. */
    void establish() {
        maxFrameBytes = Limits.FRAME_BYTES;
        setAlarm(timing.pingAfter(), this::checkSilence);
    }

    /** The next frame. Throws the {@link Goodbye} once either end has said it. */
    Frame receive() throws IOException {
        Frame frame;
        try {
            frame = Frame.read(in, maxFrameBytes);
        } catch (EOFException end) {
            throw new IOException("the server closed the connection", end);
        }
        if (frame.channel().equals(Goodbye.CHANNEL)) {
            end(Goodbye.read(frame.reader()));
        }
        if (reason != null) {
            throw reason;
        }
        return frame;
    }

    /** Queues a frame that must not be lost. If the server has stopped reading, that ends the link. */
    synchronized void send(Frame frame) {
        if (unsentBytes > MAX_UNSENT_BYTES) {
            unsent.clear();
            close(new Goodbye(Goodbye.SLOW_READER, "over " + MAX_UNSENT_BYTES + " bytes were waiting to be read"));
        }
        queue(frame);
    }

    /** Queues a frame unless the link is closed or congested, and says whether it did. */
    synchronized boolean offer(Frame frame) {
        return unsentBytes <= CONGESTED_BYTES && queue(frame);
    }

    /** Says goodbye after what is queued. Only the first reason counts. */
    synchronized void close(Goodbye goodbye) {
        queue(goodbye.frame());
        end(goodbye);
    }

    /** The goodbye that either end said, or null if there has been none. */
    Goodbye reason() {
        return reason;
    }

    /** Lets the last frames out, then frees the socket and the writer. */
    void finish() throws InterruptedException {
        close(new Goodbye(Goodbye.SHUTDOWN, "the connection broke"));
        if (writer != null) {
            try {
                // Closing a socket with unread input resets it, and the server may then never see the goodbye.
                in.transferTo(OutputStream.nullOutputStream());
            } catch (IOException alreadyClosed) {
                closeSocket();
            }
            writer.join();
        }
        closeSocket();
    }

    private boolean queue(Frame frame) {
        if (reason != null) {
            return false;
        }
        unsent.add(frame);
        unsentBytes += frame.weight();
        notifyAll();
        return true;
    }

    private synchronized void end(Goodbye goodbye) {
        if (reason == null) {
            setAlarm(CLOSE_WITHIN_MS, this::closeSocket);
            reason = goodbye;
            notifyAll();
        }
    }

    private synchronized void setAlarm(long afterMs, Runnable task) {
        if (reason == null) {
            if (alarm != null) {
                alarm.cancel(false);
            }
            alarm = timer.schedule(task, afterMs, MILLISECONDS);
        }
    }

    private synchronized void checkSilence() {
        long silentMs = NANOSECONDS.toMillis(System.nanoTime() - lastHeardNanos);
        if (silentMs >= timing.giveUpAfter()) {
            close(new Goodbye(Goodbye.TIMEOUT, "nothing was heard for " + silentMs / 1000 + " s"));
        } else if (silentMs >= timing.pingAfter()) {
            send(new BodyWriter().varInt(++pings).toFrame(Relay.CONSOLE, "bridge:ping"));
            setAlarm(Math.min(timing.pingAfter(), timing.giveUpAfter() - silentMs), this::checkSilence);
        } else {
            setAlarm(timing.pingAfter() - silentMs, this::checkSilence);
        }
    }

    private void writeUntilClosed(Socket stream) {
        try {
            OutputStream out = new BufferedOutputStream(stream.getOutputStream(), BUFFER_BYTES);
            for (List<Frame> batch = takeUnsent(); !batch.isEmpty(); batch = takeUnsent()) {
                for (Frame frame : batch) {
                    frame.write(out);
                }
                out.flush();
            }
            socket.shutdownOutput();
        } catch (IOException | InterruptedException broken) {
            // The reader fails too, but only after any goodbye that has arrived, which may be `replaced`.
            timer.schedule(this::closeSocket, CLOSE_WITHIN_MS, MILLISECONDS);
        }
    }

    private synchronized List<Frame> takeUnsent() throws InterruptedException {
        while (unsent.isEmpty() && reason == null) {
            wait();
        }
        List<Frame> batch = unsent;
        unsent = new ArrayList<>();
        unsentBytes = 0;
        return batch;
    }

    /** Closes beneath TLS, whose own close would wait for a blocked writer. */
    private void closeSocket() {
        try {
            socket.close();
        } catch (IOException ignored) {
            // Nothing more can be done with it.
        }
    }

    /** Notes when bytes arrive, since a large frame on a slow line is not silence. */
    private final class Heard extends FilterInputStream {
        Heard(InputStream source) {
            super(source);
        }

        @Override
        public int read(byte[] buffer, int offset, int length) throws IOException {
            int count = super.read(buffer, offset, length);
            lastHeardNanos = System.nanoTime();
            return count;
        }
    }
}
