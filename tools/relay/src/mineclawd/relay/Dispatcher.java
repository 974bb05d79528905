package mineclawd.relay;

import java.util.UUID;
import mineclawd.relay.Players.Player;

/** Acts on the server's frames. They are parsed on the reading thread, so the game thread only delivers. */
final class Dispatcher implements Dialer.Listener {
    private static final int TO_OPERATORS = 1;
    private static final int TO_EVERYONE = 2;
    private static final int OPERATOR_LEVEL = 2;

    private final Game game;
    private final GameQueue gameQueue;
    private final Players players;
    private final Calls calls;
    private final Completions completions;

    Dispatcher(Game game, GameQueue gameQueue, Players players, Calls calls, Completions completions) {
        this.game = game;
        this.gameQueue = gameQueue;
        this.players = players;
        this.calls = calls;
        this.completions = completions;
    }

    @Override
    public void linked(Link link) {
        players.linked(link);
    }

    @Override
    public void received(Link link, Frame frame) throws InterruptedException {
        BodyReader body = frame.reader();
        switch (frame.channel()) {
            case "bridge:ping" ->
                    link.send(new BodyWriter().varInt(body.varInt()).toFrame(Relay.CONSOLE, "bridge:pong"));
            case "bridge:pong" -> body.varInt();
            case "bridge:call" -> calls.receive(link, frame);
            case "bridge:chat" ->
                    chat(frame, body.u8(), body.string(Limits.SCREEN_UNITS), body.string(Limits.TEXT_UNITS));
            case "bridge:await_chat" -> players.awaitChat(frame.player(), body.bool());
            case "bridge:suggestions" -> completions.receive(body);
            case "bridge:hello", "bridge:join", "bridge:leave", "bridge:command", "bridge:chat_reply",
                    "bridge:suggest", "bridge:script_prompt", "bridge:result" ->
                    throw Goodbye.malformed("a server cannot send " + frame.channel());
            default -> packet(frame);
        }
    }

    @Override
    public void unlinked() {
        players.unlinked();
        completions.abandonAll();
        gameQueue.addLast(() -> players.everyone().forEach(this::endStreams));
    }

    private void packet(Frame frame) throws InterruptedException {
        if (!Channels.readableByClient(frame)) {
            return;
        }
        Player player = players.find(frame.player());
        if (player != null) {
            StreamEvent event = frame.channel().equals(Channels.STREAM_EVENT) ? StreamEvent.read(frame.reader()) : null;
            gameQueue.add(frame, () -> deliver(player, frame, event));
        } else if (frame.player().equals(Relay.CONSOLE) && frame.channel().equals(Channels.SYNC_DYNAMIC_CONTENT)) {
            String json = frame.reader().string(Limits.TEXT_UNITS);
            gameQueue.add(frame, () -> game.restylePlaceholders(json));
        }
    }

    private void deliver(Player player, Frame frame, StreamEvent event) {
        // A player who has left and come back since is a new client, which has not said that it has the mod.
        if (players.find(frame.player()) != player) {
            return;
        }
        if (event != null) {
            player.overlay.forwarding(event);
        }
        if (!frame.channel().equals(Channels.SYNC_DYNAMIC_CONTENT)
                || player.overlay.takesDynamicContent(frame.body())) {
            game.sendPacket(frame.player(), frame.channel(), frame.body());
        }
    }

    private void chat(Frame frame, int audience, String component, String plain) throws InterruptedException {
        UUID owner = frame.player();
        gameQueue.add(frame, () -> {
            if (players.isPresent(owner)) {
                gameQueue.guarded(() -> game.sendChat(owner, component, plain));
            }
            if (audience == TO_OPERATORS || audience == TO_EVERYONE) {
                for (UUID other : players.everyone()) {
                    if (!other.equals(owner) && (audience == TO_EVERYONE || players.level(other) >= OPERATOR_LEVEL)) {
                        gameQueue.guarded(() -> game.sendChat(other, component, plain));
                    }
                }
            }
        });
    }

    private void endStreams(UUID id) {
        Player player = players.find(id);
        if (player != null) {
            for (StreamEvent ending : player.overlay.endStreams()) {
                gameQueue.guarded(() -> game.sendPacket(id, Channels.STREAM_EVENT, ending.body()));
            }
        }
    }
}
