package mineclawd.relay;

/** The protocol's sizes. A unit is a UTF-16 code unit: one Java {@code char}. */
final class Limits {
    static final int FRAME_BYTES = 2_097_151;
    static final int HANDSHAKE_FRAME_BYTES = 4_096;
    static final int NAME_UNITS = 64;
    static final int CHANNEL_UNITS = 128;
    static final int LABEL_UNITS = 256;
    static final int GOODBYE_UNITS = 1_024;
    static final int TEXT_UNITS = 32_767;
    static final int SCREEN_UNITS = 262_144;
    static final int BYTES_PER_UNIT = 3;
    static final int VARINT_BYTES = 5;

    private Limits() {}
}
