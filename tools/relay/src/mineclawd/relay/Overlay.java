package mineclawd.relay;

import java.util.ArrayList;
import java.util.Arrays;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Set;

/** What one player's client has been sent since they joined. For the game thread only. */
final class Overlay {
    private static final int MAX_OPEN_STREAMS = 64;
    private static final String LINK_LOST = "The link to mineclawd-net was lost.";

    private final Set<String> openStreams = new LinkedHashSet<>();
    private byte[] dynamicContent;

    void forwarding(StreamEvent event) {
        if (event.type() == StreamEvent.DONE) {
            openStreams.remove(event.requestId());
        } else if (openStreams.add(event.requestId()) && openStreams.size() > MAX_OPEN_STREAMS) {
            openStreams.remove(openStreams.iterator().next());
        }
    }

    /** False for a repeat, which would make the client reload its resources for nothing. */
    boolean takesDynamicContent(byte[] body) {
        boolean changed = !Arrays.equals(body, dynamicContent);
        dynamicContent = body;
        return changed;
    }

    /** The events that end every open stream, so that the overlay is not left waiting. */
    List<StreamEvent> endStreams() {
        List<StreamEvent> endings = new ArrayList<>();
        for (String requestId : openStreams) {
            endings.add(new StreamEvent(requestId, StreamEvent.ERROR, LINK_LOST));
            endings.add(new StreamEvent(requestId, StreamEvent.DONE, ""));
        }
        openStreams.clear();
        return endings;
    }
}
