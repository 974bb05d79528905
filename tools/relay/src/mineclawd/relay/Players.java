package mineclawd.relay;

import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.UUID;

/**
 * Who is online, and what the server must be told of them on each new link.
 *
 * <p>One lock covers the players and the link, so that a frame is either part of the replay or follows it. It is
 * never held during I/O or a call into the game.
 */
final class Players {
    static final int CONSOLE_LEVEL = 4;

    /** One stay of a player, from joining to leaving. */
    static final class Player {
        final Overlay overlay = new Overlay();
        private final Frame join;
        /** The latest packet of each flag channel, oldest first. */
        private final Map<String, Frame> flags = new LinkedHashMap<>();
        private boolean awaitingChat;

        private Player(Frame join) {
            this.join = join;
        }
    }

    private final Game game;
    private final Map<UUID, Player> online = new LinkedHashMap<>();
    private Link link;

    Players(Game game) {
        this.game = game;
    }

    /** The level as of now. For the game thread. */
    int level(UUID player) {
        return player.equals(Relay.CONSOLE)
                ? CONSOLE_LEVEL
                : Math.max(0, Math.min(CONSOLE_LEVEL, game.permissionLevel(player)));
    }

    synchronized void joined(UUID id, String name) {
        Frame join = new BodyWriter().string(name, Limits.NAME_UNITS).toFrame(id, "bridge:join");
        online.put(id, new Player(join));
        if (link != null) {
            link.send(join);
        }
    }

    synchronized void left(UUID id) {
        if (online.remove(id) != null && link != null) {
            link.send(new Frame(id, "bridge:leave", new byte[0]));
        }
    }

    synchronized void clientPacket(Frame packet) {
        Player player = online.get(packet.player());
        if (player == null) {
            return;
        }
        if (!packet.channel().equals(Channels.QUESTION_RESPONSE)) {
            player.flags.remove(packet.channel());
            player.flags.put(packet.channel(), packet);
        }
        offer(packet);
    }

    synchronized void awaitChat(UUID id, boolean waiting) {
        Player player = online.get(id);
        if (player != null) {
            player.awaitingChat = waiting;
        }
    }

    synchronized boolean takeChatReply(UUID id, String text) {
        Player player = online.get(id);
        if (player == null || !player.awaitingChat) {
            return false;
        }
        player.awaitingChat = false;
        link.send(new BodyWriter().string(text, Limits.TEXT_UNITS).toFrame(id, "bridge:chat_reply"));
        return true;
    }

    /** Sends a frame of the console or an online player, if the link can take it now. */
    synchronized boolean offer(Frame frame) {
        return link != null && isPresent(frame.player()) && link.offer(frame);
    }

    synchronized boolean isPresent(UUID id) {
        return id.equals(Relay.CONSOLE) || online.containsKey(id);
    }

    /** Null for a player who is not online. */
    synchronized Player find(UUID id) {
        return online.get(id);
    }

    synchronized List<UUID> everyone() {
        return List.copyOf(online.keySet());
    }

    synchronized boolean isLinked() {
        return link != null && link.reason() == null;
    }

    synchronized void linked(Link fresh) {
        link = fresh;
        for (Player player : online.values()) {
            link.send(player.join);
            player.flags.values().forEach(link::offer);
        }
    }

    synchronized void unlinked() {
        link = null;
        online.values().forEach(player -> player.awaitingChat = false);
    }
}
