package mineclawd.relay;

import static mineclawd.relay.Check.equal;
import static mineclawd.relay.Check.eventually;
import static mineclawd.relay.Check.that;
import static mineclawd.relay.Relay.CONSOLE;
import static mineclawd.relay.Rig.ALEX;
import static mineclawd.relay.Rig.SAM;

import java.io.IOException;
import java.util.List;
import java.util.UUID;

/** What passes between players and the server. */
final class PlayerTest {
    private PlayerTest() {}

    static void replaysJoinsWithTheLatestFlags(Rig rig) throws Exception {
        rig.writeFile();
        rig.start();
        rig.relay.playerJoined(ALEX, "Alex");
        rig.relay.clientPacket(ALEX, Channels.CLIENT_READY, new byte[0]);
        rig.relay.clientPacket(ALEX, Channels.CLIENT_GUI_PREF, new byte[] {1});
        rig.relay.clientPacket(ALEX, Channels.CLIENT_GUI_PREF, new byte[] {0});
        rig.relay.clientPacket(ALEX, Channels.QUESTION_RESPONSE, new byte[] {0});
        rig.relay.playerJoined(SAM, "Sam");
        rig.relay.clientPacket(SAM, Channels.CLIENT_READY, new byte[0]);
        rig.relay.playerLeft(SAM);
        rig.relay.playerJoined(SAM, "Sam");
        rig.admit();
        equal(ALEX, rig.expect("bridge:join").player());
        equal(new byte[0], rig.expect(Channels.CLIENT_READY).body());
        equal(new byte[] {0}, rig.expect(Channels.CLIENT_GUI_PREF).body());
        equal(SAM, rig.expect("bridge:join").player());
        rig.sync();
    }

    static void aClientCanUseOnlyItsThreeChannels(Rig rig) throws Exception {
        rig.link();
        rig.relay.clientPacket(ALEX, "bridge:command", new byte[3]);
        rig.relay.clientPacket(ALEX, Channels.OPEN_CONFIG, new byte[0]);
        rig.relay.clientPacket(ALEX, Channels.QUESTION_RESPONSE, new byte[Limits.FRAME_BYTES]);
        rig.relay.playerJoined(CONSOLE, "Nil");
        rig.relay.clientPacket(CONSOLE, Channels.CLIENT_READY, new byte[0]);
        that(!rig.relay.playerTyped(CONSOLE, "mclawd hi"), "a player passed for the console");
        rig.sync();
    }

    static void forwardsOnlyItsOwnCommands(Rig rig) throws Exception {
        rig.link();
        for (String line : List.of("execute as Sam run mineclawd choose 2", "mclawdx", "say mclawd", "")) {
            that(!rig.relay.playerTyped(ALEX, line), line);
        }
        rig.levels.put(ALEX, 1);
        rig.relay.playerTyped(ALEX, "/mclawd hi");
        rig.relay.consoleTyped("Rcon", "mineclawd");
        equal(List.of(1, "", "mclawd hi"), command(rig));
        equal(List.of(4, "Rcon", "mineclawd"), command(rig));
    }

    static void saysSoWhenTheLinkIsDown(Rig rig) {
        rig.start();
        rig.relay.playerJoined(ALEX, "Alex");
        that(rig.relay.playerTyped(ALEX, "mclawd hi"), "the command was not taken");
        that(rig.effects.get(0).startsWith("Alex sees mineclawd-net cannot be reached"), "nothing was said");
        equal(List.of(), rig.relay.suggest(ALEX, "mineclawd ").getNow(null).options());
        that(Scripts.request("", "", "hi").startsWith("ERROR:"), "a script was told OK");
    }

    static void endsOpenStreamsAfterTheirLastEvent(Rig rig) throws Exception {
        rig.link();
        event(rig, "a", 0, "{}");
        event(rig, "a", 2, "");
        event(rig, "b", 0, "{}");
        event(rig, "b", 1, "throw");
        event(rig, "b", 1, "text");
        rig.sync();
        rig.admit();
        equal(List.of("Alex a 0", "Alex a 2", "Alex b 0", "Alex b 1", "Alex b 3", "Alex b 2"), rig.play());
    }

    static void dropsWhatWouldDisconnectAClient(Rig rig) throws Exception {
        rig.link();
        rig.send(ALEX, Channels.STREAM_EVENT, new BodyWriter().string("a", 64).u8(2));
        rig.send(ALEX, Channels.SYNC_BROADCAST_TARGET, new BodyWriter().string("x".repeat(65), 65));
        rig.send(ALEX, Channels.CLIENT_READY, new BodyWriter());
        rig.send(ALEX, "other:channel", new BodyWriter());
        rig.send(SAM, Channels.OPEN_CONFIG, new BodyWriter());
        rig.send(ALEX, Channels.OPEN_CONFIG, new BodyWriter());
        equal(List.of("Alex mineclawd:open_config"), rig.play());
    }

    static void dynamicContentIsSentOnceAStay(Rig rig) throws Exception {
        rig.link();
        equal(1, dynamic(rig, ALEX, "a").size());
        rig.admit();
        equal(0, dynamic(rig, ALEX, "a").size());
        equal(1, dynamic(rig, ALEX, "b").size());
        rig.relay.playerJoined(ALEX, "Alex");
        equal(1, dynamic(rig, ALEX, "b").size());
        equal(List.of("restyle c"), dynamic(rig, CONSOLE, "c"));
    }

    static void chatReachesItsAudienceOnce(Rig rig) throws Exception {
        rig.link();
        rig.relay.playerJoined(SAM, "Sam");
        equal(List.of("Sam sees hi"), chat(rig, SAM, 0));
        equal(List.of("Sam sees hi", "Alex sees hi"), chat(rig, SAM, 1));
        equal(List.of("Alex sees hi"), chat(rig, ALEX, 1));
        equal(List.of("console sees hi", "Alex sees hi", "Sam sees hi"), chat(rig, CONSOLE, 2));
        equal(List.of("Sam sees hi"), chat(rig, SAM, 9));
    }

    static void takesOneChatMessageAndNoneAfterADrop(Rig rig) throws Exception {
        rig.link();
        rig.send(ALEX, "bridge:await_chat", new BodyWriter().u8(1));
        rig.sync();
        equal(List.of(true, false), List.of(rig.relay.playerChatted(ALEX, "red"), rig.relay.playerChatted(ALEX, "hi")));
        equal("red", rig.expect("bridge:chat_reply").reader().string(64));
        rig.send(ALEX, "bridge:await_chat", new BodyWriter().u8(1));
        rig.sync();
        rig.admit();
        that(!rig.relay.playerChatted(ALEX, "hi"), "chat was swallowed");
    }

    static void suggestionsCountFromTheLineAsGiven(Rig rig) throws Exception {
        rig.link();
        var answered = rig.relay.suggest(ALEX, "/mineclawd st");
        var abandoned = rig.relay.suggest(ALEX, "/mineclawd s");
        BodyReader asked = rig.expect("bridge:suggest").reader();
        int id = asked.varInt();
        equal(List.of(4, "mineclawd st"), List.of(asked.u8(), asked.string(64)));
        rig.send(ALEX, "bridge:suggestions", new BodyWriter().varInt(id).varInt(10).varInt(1).string("stop", 64));
        eventually(answered::isDone);
        equal(new Suggestions(11, List.of("stop")), answered.get());
        rig.hangUp();
        eventually(abandoned::isDone);
        equal(List.of(), abandoned.get().options());
    }

    static void scriptsCallTheAgent(Rig rig) throws Exception {
        that(Scripts.request("", "", "hi").startsWith("ERROR:"), "there is no relay yet");
        rig.link();
        for (String refusal : List.of(Scripts.request("", "", " "), Scripts.request(null, "a1b2", "hi"),
                Scripts.request(SAM.toString(), "a1b2", "hi"))) {
            that(refusal.startsWith("ERROR:"), refusal);
        }
        that(Scripts.request(null, null, "once").startsWith("OK:"), "a one-shot was refused");
        that(Scripts.request(ALEX.toString(), "a1b2", "again").startsWith("OK:"), "a session was refused");
        equal(List.of(CONSOLE, "", "once"), scriptPrompt(rig));
        equal(List.of(ALEX, "a1b2", "again"), scriptPrompt(rig));
    }

    private static List<Object> command(Rig rig) throws IOException {
        BodyReader body = rig.expect("bridge:command").reader();
        return List.of(body.u8(), body.string(64), body.string(64));
    }

    private static List<Object> scriptPrompt(Rig rig) throws IOException {
        Frame frame = rig.expect("bridge:script_prompt");
        BodyReader body = frame.reader();
        return List.of(frame.player(), body.string(64), body.string(64));
    }

    private static void event(Rig rig, String requestId, int type, String text) throws IOException {
        rig.send(new Frame(ALEX, Channels.STREAM_EVENT, new StreamEvent(requestId, type, text).body()));
    }

    private static List<String> dynamic(Rig rig, UUID player, String json) throws Exception {
        rig.send(player, Channels.SYNC_DYNAMIC_CONTENT, new BodyWriter().string(json, 64));
        return rig.play();
    }

    private static List<String> chat(Rig rig, UUID player, int audience) throws Exception {
        rig.send(player, "bridge:chat", new BodyWriter().u8(audience).string("{}", 64).string("hi", 64));
        return rig.play();
    }
}
