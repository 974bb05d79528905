package mineclawd.relay;

import java.io.IOException;
import java.nio.file.Path;
import java.util.Map;
import java.util.TreeMap;
import java.util.UUID;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ScheduledExecutorService;
import java.util.regex.Pattern;

/**
 * A game's link to mineclawd-net. The mod reports to it what players do, whether or not the link is up.
 *
 * <p>No method waits on the network. {@link #playerTyped}, {@link #consoleTyped} and {@link #suggest} are for the
 * game thread; the others may be called on any.
 */
public final class Relay {
    /** Stands for the console wherever a player is named. */
    public static final UUID CONSOLE = new UUID(0, 0);

    private static final Pattern OUR_COMMAND = Pattern.compile("(mclawd|mineclawd)( |\\z)");
    /** The longest body that a client can rightly send: a {@code question_response} full of text. */
    private static final int MAX_CLIENT_BODY_BYTES = Limits.VARINT_BYTES + Limits.BYTES_PER_UNIT * Limits.TEXT_UNITS;
    private static final String UNREACHABLE = "mineclawd-net cannot be reached. The game's log says why.";
    private static final String UNREACHABLE_COMPONENT = "{\"text\":\"" + UNREACHABLE + "\",\"color\":\"red\"}";

    private final Game game;
    private final Players players;
    private final Calls calls;
    private final Completions completions;
    private final Dialer dialer;

    private Relay(Path gameDir, Game game, Timing timing) {
        ScheduledExecutorService timer = Threads.timer();
        GameQueue gameQueue = new GameQueue(game, timer, timing);
        this.game = game;
        players = new Players(game);
        calls = new Calls(game, players, gameQueue, timer);
        completions = new Completions(players, timer);
        Map<String, String> facts = new TreeMap<>(Map.of("tool_status", "json", "placeholders", "false"));
        facts.putAll(Map.copyOf(game.facts()));
        Dispatcher dispatcher = new Dispatcher(game, gameQueue, players, calls, completions);
        dialer = new Dialer(gameDir, new Handshake(facts, calls.offered()), dispatcher, timer, timing, game::log);
    }

    /** Starts dialing in the background. mineclawd-net may start before or after, and may restart at any time. */
    public static Relay start(Path gameDir, Game game) {
        return start(gameDir, game, Timing.STANDARD);
    }

    static Relay start(Path gameDir, Game game, Timing timing) {
        Relay relay = new Relay(gameDir, game, timing);
        Scripts.RELAY.set(relay);
        relay.dialer.start();
        return relay;
    }

    /**
     * Whether the operator wants the placeholder items, blocks and fluids registered. This reads a small file, and
     * is for a mod's start-up. With them, players who lack the client mod cannot join, so a dedicated server has
     * them only if they were asked for.
     */
    public static boolean wantsPlaceholders(Path gameDir, boolean dedicated) {
        String mode;
        try {
            mode = BridgeFile.read(gameDir).placeholders();
        } catch (IOException notWrittenYet) {
            mode = "auto";
        }
        return mode.equals("enabled") || (!mode.equals("disabled") && !dedicated);
    }

    /** Says goodbye and dials no more. The future completes once the link is closed, within about a second. */
    public CompletableFuture<Void> stop() {
        Scripts.RELAY.compareAndSet(this, null);
        return dialer.stop().copy();
    }

    /** Whether the link is up now. */
    public boolean isLinked() {
        return players.isLinked();
    }

    /** Comes before anything else about a player. One who claims the console's UUID stays unknown. */
    public void playerJoined(UUID player, String name) {
        if (!player.equals(CONSOLE)) {
            players.joined(player, name);
        }
    }

    public void playerLeft(UUID player) {
        players.left(player);
    }

    /** Forwards a bare body if its channel is one of {@link Channels#SERVERBOUND}, and drops anything else. */
    public void clientPacket(UUID player, String channel, byte[] body) {
        // Flags do pass inside a call: the game handles packets during a reload, and a client is ready only once.
        boolean forgedAnswer = channel.equals(Channels.QUESTION_RESPONSE) && calls.insideCall();
        if (Channels.SERVERBOUND.contains(channel) && body.length <= MAX_CLIENT_BODY_BYTES && !forgedAnswer) {
            players.clientPacket(new Frame(player, channel, body.clone()));
        }
    }

    /**
     * Forwards a command that the player really typed or clicked in chat. Never call it for {@code execute as}, a
     * sign, a command block or a function: one person could then give another's approval.
     *
     * @param line the whole line, with or without its slash
     * @return whether the relay has dealt with the line, if only by telling the player that the link is down; false
     *     if it is not {@code mclawd} or {@code mineclawd}, or comes from inside one of the agent's own calls
     */
    public boolean playerTyped(UUID player, String line) {
        return !player.equals(CONSOLE) && command(player, "", line);
    }

    /** As {@link #playerTyped}, for a console. The source, {@code Server} or {@code Rcon}, owns the sessions. */
    public boolean consoleTyped(String source, String line) {
        return command(CONSOLE, source, line);
    }

    /** Offers a chat message. True means that it answered the agent's question, and must be kept out of chat. */
    public boolean playerChatted(UUID player, String text) {
        return !calls.insideCall() && players.takeChatReply(player, text);
    }

    /**
     * Asks for tab completions of a line, with or without its slash. The future completes on any thread and never
     * fails: with no answer in 3 s, there are no options.
     */
    public CompletableFuture<Suggestions> suggest(UUID player, String line) {
        String bare = withoutSlash(line);
        if (!OUR_COMMAND.matcher(bare).lookingAt()) {
            return CompletableFuture.completedFuture(Suggestions.NONE);
        }
        int slash = line.length() - bare.length();
        return completions.ask(player, bare)
                .thenApply(found -> new Suggestions(slash + found.start(), found.options()));
    }

    String scriptPrompt(UUID owner, String session, String request) {
        if (!players.isPresent(owner)) {
            return "ERROR: that player is not online.";
        }
        Frame frame = new BodyWriter()
                .string(session, Limits.NAME_UNITS).string(request, Limits.TEXT_UNITS)
                .toFrame(owner, "bridge:script_prompt");
        return players.offer(frame) ? "OK: the request is queued." : "ERROR: " + UNREACHABLE;
    }

    private boolean command(UUID player, String source, String line) {
        String bare = withoutSlash(line);
        if (!OUR_COMMAND.matcher(bare).lookingAt() || calls.insideCall() || !players.isPresent(player)) {
            return false;
        }
        boolean sent = players.offer(new BodyWriter()
                .u8(players.level(player)).string(source, Limits.NAME_UNITS).string(bare, Limits.TEXT_UNITS)
                .toFrame(player, "bridge:command"));
        if (!sent) {
            game.sendChat(player, UNREACHABLE_COMPONENT, UNREACHABLE);
        }
        return true;
    }

    private static String withoutSlash(String line) {
        return line.startsWith("/") ? line.substring(1) : line;
    }
}
