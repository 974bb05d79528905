package mineclawd.relay;

/** The body of {@code mineclawd:agent_stream_event}. */
record StreamEvent(String requestId, int type, String text) {
    static final int DONE = 2;
    static final int ERROR = 3;

    static StreamEvent read(BodyReader body) {
        return new StreamEvent(body.string(Limits.NAME_UNITS), body.u8(), body.string(Limits.TEXT_UNITS));
    }

    byte[] body() {
        return new BodyWriter().string(requestId, Limits.NAME_UNITS).u8(type).string(text, Limits.TEXT_UNITS).toBytes();
    }
}
