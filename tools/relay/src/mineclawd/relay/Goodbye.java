package mineclawd.relay;

/** Why a link ends. Thrown where the server breaks the protocol, and sent or received as {@code bridge:goodbye}. */
final class Goodbye extends RuntimeException {
    static final String CHANNEL = "bridge:goodbye";
    static final String AUTH_FAILED = "auth_failed";
    static final String UNSUPPORTED_VERSION = "unsupported_version";
    static final String MALFORMED = "malformed";
    static final String TOO_LARGE = "too_large";
    static final String TIMEOUT = "timeout";
    static final String SLOW_READER = "slow_reader";
    static final String REPLACED = "replaced";
    static final String SHUTDOWN = "shutdown";

    private static final long serialVersionUID = 1;

    final String code;

    Goodbye(String code, String message) {
        super(message, null, false, false);
        this.code = code;
    }

    static Goodbye malformed(String message) {
        return new Goodbye(MALFORMED, message);
    }

    static Goodbye read(BodyReader body) {
        return new Goodbye(body.string(Limits.NAME_UNITS), body.string(Limits.GOODBYE_UNITS));
    }

    Frame frame() {
        return new BodyWriter()
                .string(code, Limits.NAME_UNITS)
                .string(getMessage(), Limits.GOODBYE_UNITS)
                .toFrame(Relay.CONSOLE, CHANNEL);
    }

    /** For the log, where a peer's text must stay on its one line. */
    @Override
    public String toString() {
        return (getMessage() + " (" + code + ")").replaceAll("\\p{Cc}", " ");
    }
}
