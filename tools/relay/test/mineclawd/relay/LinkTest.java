package mineclawd.relay;

import static java.util.concurrent.TimeUnit.MILLISECONDS;
import static mineclawd.relay.Check.equal;
import static mineclawd.relay.Check.eventually;
import static mineclawd.relay.Check.that;
import static mineclawd.relay.Relay.CONSOLE;
import static mineclawd.relay.Rig.ALEX;

import java.io.IOException;
import java.util.Collections;
import java.util.HashMap;
import java.util.List;
import java.util.Map;

/** Dialing, the handshake, timers and the bounds on queues. */
final class LinkTest {
    private LinkTest() {}

    static void helloGivesFactsAndMethods(Rig rig) throws Exception {
        rig.methods.put(Method.LIST_MODS, Method.immediate((player, level, arguments) -> Result.done(0, List.of())));
        rig.writeFile();
        rig.start();
        BodyReader hello = rig.admit();
        Map<String, String> facts = new HashMap<>();
        for (int count = hello.varInt(); count > 0; count--) {
            facts.put(hello.string(64), hello.string(256));
        }
        equal(Map.of("minecraft", "1.20.1", "tool_status", "json", "placeholders", "false"), facts);
        equal(List.of("list_mods", "run_command"), hello.strings(64));
    }

    static void waitsForAUsableFileAndLogsEachCauseOnce(Rig rig) throws Exception {
        rig.start();
        eventually(() -> rig.log.size() == 1);
        rig.writeFile("host=127.0.0.1\nport=99999\ngame=test\nsecret=hidden");
        eventually(() -> rig.log.size() == 2);
        rig.writeFile("\uFEFFhost = 127.0.0.1 \r\nport=" + rig.listener.getLocalPort() + " \r\ngame=test\r\nsecret="
                + rig.secret);
        rig.admit();
        rig.sync();
        equal(3, rig.log.size());
        that(rig.log.get(0).contains("is missing") && rig.log.get(1).contains("99999 is not a port"), "unclear log");
        that(!rig.log.toString().contains(rig.secret), "the secret is in the log");
    }

    static void followsANewPortAndSecret(Rig rig) throws Exception {
        rig.link();
        var old = rig.listener;
        rig.listener = Rig.listen();
        rig.secret = "another";
        rig.writeFile();
        old.close();
        rig.admit();
        rig.expect("bridge:join");
    }

    static void tellsAnImpostorNothingAndObeysItInNothing(Rig rig) throws Exception {
        rig.writeFile();
        rig.start();
        rig.relay.playerJoined(ALEX, "Alex");
        rig.accept();
        rig.send(CONSOLE, "bridge:challenge", new BodyWriter().varInt(1).bytes(new byte[32]));
        rig.expect("bridge:hello");
        rig.send(CONSOLE, "bridge:welcome", new BodyWriter().bytes(new byte[32]));
        rig.call(CONSOLE, 1, 60_000, 4, "run_command", "stop");
        rig.expectGoodbye("auth_failed");
        rig.accept();
        rig.send(new Goodbye("replaced", "").frame());
        rig.admit();
        equal(List.of(), rig.play());
    }

    static void dialsNoMoreOnceReplaced(Rig rig) throws Exception {
        rig.link();
        // Far more than one turn's work, so that the stream's end is still queued when the relay has stopped.
        sendMany(rig, new Frame(ALEX, Channels.STREAM_EVENT, new StreamEvent("a", 1, "text").body()), 20_000);
        rig.send(new Goodbye("replaced", "two\nlines").frame());
        rig.hangUp();
        eventually(() -> Thread.getAllStackTraces().keySet().stream()
                .noneMatch(thread -> thread.getName().equals("mineclawd-relay-reader")));
        that(rig.log.toString().contains("two lines (replaced)"), "the log does not say why");
        rig.playUntil(() -> rig.effects.contains("Alex a 2"));
    }

    static void givesUpOnAHandshakeThatNeverEnds(Rig rig) throws Exception {
        rig.timing = new Timing(200, 60_000, 60_000, 5, 20, 60_000);
        rig.writeFile();
        rig.start();
        rig.accept();
        rig.expectGoodbye("timeout");
    }

    static void pingsInSilenceThenGivesUp(Rig rig) throws Exception {
        rig.timing = new Timing(Check.PATIENCE_MS, 600, 1_200, 5, 20, 60_000);
        rig.link();
        rig.expect("bridge:ping");
        rig.expectGoodbye("timeout");
        rig.admit();
    }

    static void refusesALongFrameWithoutWaitingForIt(Rig rig) throws Exception {
        rig.link();
        rig.socket.getOutputStream().write(new BodyWriter().varInt(Limits.FRAME_BYTES + 1).toBytes());
        rig.expectGoodbye("too_large");
        rig.accept();
        rig.socket.getOutputStream().write(new BodyWriter().varInt(4_097).toBytes());
        rig.expectGoodbye("too_large");
    }

    static void saysGoodbyeWhenStopped(Rig rig) throws Exception {
        rig.link();
        var stopped = rig.relay.stop();
        rig.expectGoodbye("shutdown");
        stopped.get(Check.PATIENCE_MS, MILLISECONDS);
        that(!rig.relay.isLinked(), "still linked");
    }

    static void aFloodingPlayerCannotCostTheLink(Rig rig) throws Exception {
        rig.link();
        int sent = 2_000;
        for (int i = 0; i < sent; i++) {
            rig.relay.clientPacket(ALEX, Channels.QUESTION_RESPONSE, new byte[32_767]);
        }
        rig.relay.playerLeft(ALEX);
        int arrived = 0;
        while (!rig.next().channel().equals("bridge:leave")) {
            arrived++;
        }
        that(arrived > 0 && arrived < sent, arrived + " arrived");
        rig.sync();
    }

    static void dropsAServerThatDoesNotRead(Rig rig) throws Exception {
        List<String> output = Collections.nCopies(60, "x".repeat(Limits.TEXT_UNITS));
        rig.methods.put("talk", Method.immediate((player, level, arguments) -> Result.done(0, output)));
        rig.link();
        for (int id = 0; id < 40; id++) {
            rig.call(ALEX, id, 60_000, 4, "talk");
        }
        rig.playUntil(() -> rig.log.toString().contains("slow_reader"));
    }

    static void boundsWhatWaitsForAStalledGame(Rig rig) throws Exception {
        rig.timing = new Timing(Check.PATIENCE_MS, 60_000, 60_000, 5, 20, 50);
        rig.link();
        Frame screen = new BodyWriter().string("x".repeat(Limits.SCREEN_UNITS), Limits.SCREEN_UNITS)
                .toFrame(ALEX, Channels.OPEN_ASSETS);
        sendMany(rig, screen, GameQueue.MAX_WAITING_BYTES / screen.weight() + 1);
        rig.expectGoodbye("slow_reader");
        equal(1, rig.tasks.size());
    }

    static void placeholdersFollowTheFile(Rig rig) throws Exception {
        equal(List.of(false, true), wanted(rig));
        rig.writeFile("host=127.0.0.1\nport=1\ngame=g\nsecret=s\nplaceholders=enabled");
        equal(List.of(true, true), wanted(rig));
        rig.writeFile("host=127.0.0.1\nport=1\ngame=g\nsecret=s\nplaceholders=disabled");
        equal(List.of(false, false), wanted(rig));
    }

    private static List<Boolean> wanted(Rig rig) {
        return List.of(Relay.wantsPlaceholders(rig.gameDir, true), Relay.wantsPlaceholders(rig.gameDir, false));
    }

    private static void sendMany(Rig rig, Frame frame, int count) throws IOException {
        for (int i = 0; i < count; i++) {
            rig.send(frame);
        }
    }
}
