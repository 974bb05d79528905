package mineclawd.chain;

import java.io.BufferedInputStream;
import java.io.ByteArrayInputStream;
import java.io.IOException;
import java.io.InputStream;
import java.io.UncheckedIOException;
import java.net.Socket;
import java.util.zip.DeflaterInputStream;
import java.util.zip.InflaterInputStream;

/** One side of the proxy: Minecraft's length framing and compression, without encryption. */
final class Connection {
    private static final int UNCOMPRESSED = -1;

    private final Socket socket;
    private final InputStream in;
    private volatile int threshold = UNCOMPRESSED;

    Connection(Socket socket) throws IOException {
        this.socket = socket;
        socket.setTcpNoDelay(true);
        in = new BufferedInputStream(socket.getInputStream());
    }

    synchronized void compressFrom(int bytes) {
        threshold = bytes;
    }

    Packet read() throws IOException {
        Packet framed = new Packet(in.readNBytes(Packet.varInt(in)));
        if (threshold == UNCOMPRESSED) {
            return framed;
        }
        if (framed.varInt() == 0) {
            return new Packet(framed.rest());
        }
        try (InputStream inflated = new InflaterInputStream(new ByteArrayInputStream(framed.rest()))) {
            return new Packet(inflated.readAllBytes());
        }
    }

    /** Sends the packet that turns compression on, which is itself uncompressed. The answer may come at once. */
    synchronized void announceCompression(Packet packet, int bytes) throws IOException {
        compressFrom(bytes);
        socket.getOutputStream().write(new Packet().putSized(packet.bytes()).bytes());
    }

    synchronized void write(Packet packet) {
        try {
            socket.getOutputStream().write(new Packet().putSized(compressed(packet.bytes())).bytes());
        } catch (IOException error) {
            throw new UncheckedIOException(error);
        }
    }

    private byte[] compressed(byte[] bytes) throws IOException {
        if (threshold == UNCOMPRESSED) {
            return bytes;
        }
        if (bytes.length < threshold) {
            return new Packet().putVarInt(0).put(bytes).bytes();
        }
        try (InputStream deflated = new DeflaterInputStream(new ByteArrayInputStream(bytes))) {
            return new Packet().putVarInt(bytes.length).put(deflated.readAllBytes()).bytes();
        }
    }
}
