package mineclawd.relay;

import java.util.List;

/** How a call ended. The lines may be of any number and length: the relay cuts what does not fit. */
public record Result(Status status, int value, List<String> lines) {
    /** In the order of their numbers on the wire. A mod needs the first two; the relay gives the others. */
    public enum Status { DONE, FAILED, DENIED, UNSUPPORTED, EXPIRED }

    public Result {
        lines = List.copyOf(lines);
    }

    /** The game reported no error. A value of 0 is not a failure. */
    public static Result done(int value, List<String> lines) {
        return new Result(Status.DONE, value, lines);
    }

    /** The game reported an error, which the lines explain to the model. */
    public static Result failed(List<String> lines) {
        return new Result(Status.FAILED, 0, lines);
    }
}
