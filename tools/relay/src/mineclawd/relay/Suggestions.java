package mineclawd.relay;

import java.util.List;

/** Tab completions. Each option replaces the line from the index {@code start} on. */
public record Suggestions(int start, List<String> options) {
    static final Suggestions NONE = new Suggestions(0, List.of());
}
