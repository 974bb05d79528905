package mineclawd.relay;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.ByteArrayOutputStream;
import java.util.UUID;

/** Writes Minecraft's field types. */
final class BodyWriter {
    static final String ELLIPSIS = "\u2026";

    private final ByteArrayOutputStream out = new ByteArrayOutputStream();

    BodyWriter varInt(int value) {
        int rest = value;
        for (; (rest & ~0x7F) != 0; rest >>>= 7) {
            out.write(rest & 0x7F | 0x80);
        }
        return u8(rest);
    }

    BodyWriter u8(int value) {
        out.write(value);
        return this;
    }

    BodyWriter bytes(byte[] bytes) {
        out.writeBytes(bytes);
        return this;
    }

    /** Text over the limit is cut between characters, and ends with an ellipsis. */
    BodyWriter string(String text, int maxUnits) {
        byte[] encoded = (text.length() <= maxUnits ? text : cut(text, maxUnits - 1)).getBytes(UTF_8);
        return varInt(encoded.length).bytes(encoded);
    }

    int size() {
        return out.size();
    }

    byte[] toBytes() {
        return out.toByteArray();
    }

    Frame toFrame(UUID player, String channel) {
        return new Frame(player, channel, toBytes());
    }

    private static String cut(String text, int units) {
        return text.substring(0, Character.isHighSurrogate(text.charAt(units - 1)) ? units - 1 : units) + ELLIPSIS;
    }
}
