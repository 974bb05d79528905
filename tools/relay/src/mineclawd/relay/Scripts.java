package mineclawd.relay;

import java.util.UUID;
import java.util.concurrent.atomic.AtomicReference;

/** How KubeJS scripts call the agent. They load this class by name, so a mod must not relocate it. */
public final class Scripts {
    static final AtomicReference<Relay> RELAY = new AtomicReference<>();

    private Scripts() {}

    /**
     * Queues a request and returns at once. The answer never comes back to the script.
     *
     * @param player the UUID of the session's owner, who must be online; ignored for a one-shot
     * @param session a session's ID or token, or blank for a one-shot
     * @return text that starts with {@code OK:} if the request was queued, and else with {@code ERROR:}
     */
    public static String request(String player, String session, String request) {
        Relay relay = RELAY.get();
        if (relay == null) {
            return "ERROR: the relay is not running.";
        }
        if (request == null || request.isBlank()) {
            return "ERROR: the request is blank.";
        }
        if (session == null || session.isBlank()) {
            return relay.scriptPrompt(Relay.CONSOLE, "", request);
        }
        UUID owner;
        try {
            owner = UUID.fromString(String.valueOf(player));
        } catch (IllegalArgumentException notUuid) {
            return "ERROR: a session needs the UUID of its player.";
        }
        return relay.scriptPrompt(owner, session.strip(), request);
    }
}
