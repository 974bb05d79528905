package mineclawd.relay;

import java.util.Map;
import java.util.UUID;

/**
 * What the relay needs of the game. Methods are called on the game thread unless they say otherwise. An
 * exception costs only the packet, message or call that caused it.
 */
public interface Game {
    /** Queues a task for the game thread, without waiting for it. Called on the relay's threads. */
    void execute(Runnable task);

    /** The player's permission level now, 0 to 4. For a player who is offline, that in the operator list. */
    int permissionLevel(UUID player);

    /** Sends a bare body on one of {@link Channels#CLIENTBOUND}, in whatever wrapping the loader needs. */
    void sendPacket(UUID player, String channel, byte[] body);

    /**
     * Shows a chat message to one player, or to {@link Relay#CONSOLE}.
     *
     * @param component a text component as JSON
     * @param plain the same as plain text, for the console and for a component that does not parse
     */
    void sendChat(UUID player, String component, String plain);

    /**
     * Runs a command, given with no slash, at exactly {@code level} and captures its output. It runs as the
     * player, or at the server's position for {@link Relay#CONSOLE} and for a player who is offline.
     */
    Result runCommand(UUID player, int level, String command) throws Exception;

    /** Further ways to act on the game, by the names in {@link Method}. Read once, by {@link Relay#start}. */
    default Map<String, Method> methods() {
        return Map.of();
    }

    /**
     * Any of {@code minecraft}, {@code loader} and {@code kubejs} (versions), {@code dedicated}, {@code world}
     * and {@code placeholders}, which is {@code false} unless given. Read once, by {@link Relay#start}.
     */
    Map<String, String> facts();

    /** Gives the game's own placeholder items, blocks and fluids the properties in this JSON. */
    default void restylePlaceholders(String json) {}

    /** Writes a line to the game's log. Called on any thread. */
    default void log(String line) {
        System.getLogger("mineclawd.relay").log(System.Logger.Level.INFO, line);
    }
}
