package mineclawd.chain;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.ByteArrayInputStream;
import java.io.ByteArrayOutputStream;
import java.io.EOFException;
import java.io.IOException;
import java.io.InputStream;
import java.io.UncheckedIOException;

/** A Minecraft packet's bytes, read from the front or added to at the back. */
final class Packet {
    private final ByteArrayOutputStream whole = new ByteArrayOutputStream();
    private final ByteArrayInputStream unread;

    Packet() {
        this(new byte[0]);
    }

    Packet(byte[] bytes) {
        whole.writeBytes(bytes);
        unread = new ByteArrayInputStream(bytes);
    }

    static int varInt(InputStream in) throws IOException {
        int value = 0;
        for (int shift = 0; shift < Integer.SIZE; shift += 7) {
            int group = in.read();
            if (group < 0) {
                break;
            }
            value |= (group & 0x7F) << shift;
            if (group < 0x80) {
                return value;
            }
        }
        throw new EOFException("no VarInt");
    }

    int varInt() {
        try {
            return varInt(unread);
        } catch (IOException error) {
            throw new UncheckedIOException(error);
        }
    }

    byte[] take(int count) {
        byte[] bytes = new byte[Math.min(count, unread.available())];
        unread.readNBytes(bytes, 0, bytes.length);
        return bytes;
    }

    byte[] sized() {
        return take(varInt());
    }

    String string() {
        return new String(sized(), UTF_8);
    }

    byte[] rest() {
        return unread.readAllBytes();
    }

    Packet putVarInt(int value) {
        int rest = value;
        for (; rest >= 0x80; rest >>>= 7) {
            whole.write(rest | 0x80);
        }
        whole.write(rest);
        return this;
    }

    Packet put(byte[] bytes) {
        whole.writeBytes(bytes);
        return this;
    }

    Packet putSized(byte[] bytes) {
        return putVarInt(bytes.length).put(bytes);
    }

    Packet putString(String text) {
        return putSized(text.getBytes(UTF_8));
    }

    byte[] bytes() {
        return whole.toByteArray();
    }
}
