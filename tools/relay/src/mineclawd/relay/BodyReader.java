package mineclawd.relay;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collections;
import java.util.List;
import java.util.function.IntSupplier;

/** Reads Minecraft's field types. Bytes that break a rule throw a {@code malformed} {@link Goodbye}. */
final class BodyReader {
    private final byte[] bytes;
    private int position;

    BodyReader(byte[] bytes) {
        this.bytes = bytes;
    }

    static int varInt(IntSupplier nextByte) {
        int value = 0;
        for (int i = 0; i < Limits.VARINT_BYTES; i++) {
            int group = nextByte.getAsInt();
            value |= (group & 0x7F) << (7 * i);
            if (group < 0x80) {
                return value;
            }
        }
        throw Goodbye.malformed("a VarInt is longer than " + Limits.VARINT_BYTES + " bytes");
    }

    int varInt() {
        return varInt(this::u8);
    }

    int u8() {
        return bytes[take(1)] & 0xFF;
    }

    boolean bool() {
        return u8() != 0;
    }

    byte[] bytes(int count) {
        int start = take(count);
        return Arrays.copyOfRange(bytes, start, start + count);
    }

    byte[] rest() {
        return bytes(bytes.length - position);
    }

    String string(int maxUnits) {
        int size = varInt();
        if (size >= 0 && size <= Limits.BYTES_PER_UNIT * maxUnits) {
            String text = new String(bytes, take(size), size, UTF_8);
            if (text.length() <= maxUnits) {
                return text;
            }
        }
        throw Goodbye.malformed("a string of " + size + " bytes is not a Str(" + maxUnits + ")");
    }

    /** Checks the strings that end a body, any tail of which may be left out. */
    void optionalStrings(int... maxUnits) {
        for (int i = 0; i < maxUnits.length && position < bytes.length; i++) {
            string(maxUnits[i]);
        }
    }

    List<String> strings(int maxUnits) {
        int count = varInt();
        if (count < 0) {
            throw Goodbye.malformed("a list cannot have " + count + " items");
        }
        // Not sized by the count, which the peer chooses.
        List<String> items = new ArrayList<>();
        while (items.size() < count) {
            items.add(string(maxUnits));
        }
        return Collections.unmodifiableList(items);
    }

    private int take(int count) {
        if (count > bytes.length - position) {
            throw Goodbye.malformed("the data ends inside a field");
        }
        position += count;
        return position - count;
    }
}
