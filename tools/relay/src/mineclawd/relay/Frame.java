package mineclawd.relay;

import java.io.DataInputStream;
import java.io.IOException;
import java.io.OutputStream;
import java.io.UncheckedIOException;
import java.nio.ByteBuffer;
import java.util.UUID;

/** A plugin message with a player's UUID in front. */
record Frame(UUID player, String channel, byte[] body) {
    private static final int UUID_BYTES = 16;
    /** What a queued frame costs beside its body, so that empty frames fill a queue too. */
    private static final int OVERHEAD_BYTES = 128;

    static Frame read(DataInputStream in, int maxBytes) throws IOException {
        int length = readLength(in);
        if (length < 0) {
            throw Goodbye.malformed("a frame cannot be " + length + " bytes long");
        }
        if (length > maxBytes) {
            throw new Goodbye(Goodbye.TOO_LARGE, "a frame of " + length + " bytes is over the limit of " + maxBytes);
        }
        byte[] bytes = new byte[length];
        in.readFully(bytes);
        BodyReader content = new BodyReader(bytes);
        ByteBuffer uuid = ByteBuffer.wrap(content.bytes(UUID_BYTES));
        return new Frame(new UUID(uuid.getLong(), uuid.getLong()), content.string(Limits.CHANNEL_UNITS),
                content.rest());
    }

    void write(OutputStream out) throws IOException {
        ByteBuffer uuid = ByteBuffer.allocate(UUID_BYTES)
                .putLong(player.getMostSignificantBits())
                .putLong(player.getLeastSignificantBits());
        byte[] header = new BodyWriter().bytes(uuid.array()).string(channel, Limits.CHANNEL_UNITS).toBytes();
        out.write(new BodyWriter().varInt(header.length + body.length).bytes(header).toBytes());
        out.write(body);
    }

    BodyReader reader() {
        return new BodyReader(body);
    }

    /** The bytes that this frame counts for in a queue. */
    int weight() {
        return body.length + OVERHEAD_BYTES;
    }

    private static int readLength(DataInputStream in) throws IOException {
        try {
            return BodyReader.varInt(() -> {
                try {
                    return in.readUnsignedByte();
                } catch (IOException error) {
                    throw new UncheckedIOException(error);
                }
            });
        } catch (UncheckedIOException error) {
            throw error.getCause();
        }
    }
}
