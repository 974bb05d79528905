package mineclawd.relay;

import static mineclawd.relay.Check.equal;
import static mineclawd.relay.Check.that;
import static mineclawd.relay.Relay.CONSOLE;
import static mineclawd.relay.Rig.ALEX;
import static mineclawd.relay.Rig.SAM;

import java.util.Collections;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import mineclawd.relay.Result.Status;

/** Calls: their levels, deadlines and results. */
final class CallTest {
    private static final int AMPLE_MS = 60_000;

    private CallTest() {}

    static void runsAtTheLowerLevelAsOfTheMomentItRuns(Rig rig) throws Exception {
        rig.link();
        rig.call(ALEX, 1, AMPLE_MS, 2, "run_command", "a");
        rig.call(ALEX, 2, AMPLE_MS, 4, "run_command", "b");
        rig.call(CONSOLE, 3, AMPLE_MS, 255, "run_command", "c");
        rig.call(SAM, 4, AMPLE_MS, 4, "run_command", "d");
        rig.call(ALEX, 5, AMPLE_MS, 1, "run_command", "e");
        rig.sync();
        rig.levels.putAll(Map.of(ALEX, 3, SAM, 1));
        equal(List.of("Alex at 2 runs a", "Alex at 3 runs b", "console at 4 runs c"), rig.play());
        for (int id = 1; id <= 5; id++) {
            equal(id <= 3 ? Status.DONE : Status.DENIED, rig.expectResult(id).status());
        }
    }

    static void expiresWhileTheGameIsStalledAndNeverRuns(Rig rig) throws Exception {
        rig.link();
        rig.call(ALEX, 1, 20, 4, "run_command", "late");
        equal(Status.EXPIRED, rig.expectResult(1).status());
        equal(List.of(), rig.play());
        rig.sync();
    }

    static void aDeadLinksCallsDoNotRunAndItsResultsAreNotSent(Rig rig) throws Exception {
        CompletableFuture<Result> reloaded = new CompletableFuture<>();
        rig.methods.put(Method.RELOAD, (player, level, arguments) -> reloaded);
        rig.link();
        rig.call(ALEX, 1, AMPLE_MS, 4, "reload");
        rig.play();
        rig.call(ALEX, 2, AMPLE_MS, 4, "run_command", "old");
        rig.sync();
        rig.admit();
        rig.expect("bridge:join");
        reloaded.complete(Result.done(0, List.of()));
        rig.call(ALEX, 3, AMPLE_MS, 4, "run_command", "new");
        equal(List.of("Alex at 4 runs new"), rig.play());
        rig.expectResult(3);
    }

    static void aBrokenMethodFailsOnlyItsCall(Rig rig) throws Exception {
        rig.methods.put("throws", (player, level, arguments) -> {
            throw new StackOverflowError("too deep");
        });
        rig.methods.put("null", (player, level, arguments) -> null);
        rig.link();
        rig.call(ALEX, 1, AMPLE_MS, 4, "unknown");
        equal(Status.UNSUPPORTED, rig.expectResult(1).status());
        rig.call(ALEX, 2, AMPLE_MS, 4, "throws");
        rig.call(ALEX, 3, AMPLE_MS, 4, "null");
        rig.call(ALEX, 4, AMPLE_MS, 4, "run_command");
        rig.play();
        equal(Result.failed(List.of("java.lang.StackOverflowError: too deep")), rig.expectResult(2));
        equal(Status.FAILED, rig.expectResult(3).status());
        equal(Status.FAILED, rig.expectResult(4).status());
    }

    static void cutsLongOutputBetweenCharacters(Rig rig) throws Exception {
        String gem = "\uD83D\uDC8E";
        List<String> output = Collections.nCopies(100, "x" + gem.repeat(20_000));
        rig.methods.put("talk", Method.immediate((player, level, arguments) -> Result.done(-1, output)));
        rig.link();
        rig.call(ALEX, 1, AMPLE_MS, 4, "talk");
        rig.play();
        Result result = rig.expectResult(1);
        equal(-1, result.value());
        equal("x" + gem.repeat(16_382) + "\u2026", result.lines().get(0));
        equal("\u2026", result.lines().get(result.lines().size() - 1));
    }

    static void theAgentCannotAnswerForAPlayer(Rig rig) throws Exception {
        rig.methods.put("approve", Method.immediate((player, level, arguments) -> {
            rig.relay.clientPacket(ALEX, Channels.QUESTION_RESPONSE, new byte[1]);
            rig.relay.clientPacket(ALEX, Channels.CLIENT_READY, new byte[0]);
            that(!rig.relay.playerTyped(ALEX, "mineclawd choose 2"), "a command got through");
            that(!rig.relay.consoleTyped("Server", "mineclawd choose 2"), "a console command got through");
            that(!rig.relay.playerChatted(ALEX, "yes"), "a chat reply got through");
            return Result.done(0, List.of());
        }));
        rig.link();
        rig.send(ALEX, "bridge:await_chat", new BodyWriter().u8(1));
        rig.call(ALEX, 1, AMPLE_MS, 4, "approve");
        rig.play();
        rig.expect(Channels.CLIENT_READY);
        equal(Status.DONE, rig.expectResult(1).status());
        that(rig.relay.playerChatted(ALEX, "no"), "the real answer was lost");
    }

    static void tasksRunInsideACallDoNotStartTheNextOne(Rig rig) throws Exception {
        rig.methods.put(Method.RELOAD, Method.immediate((player, level, arguments) -> {
            rig.call(ALEX, 2, AMPLE_MS, 4, "run_command", "after");
            rig.sync();
            equal(0, rig.tasks.size());
            return Result.done(0, List.of());
        }));
        rig.link();
        rig.call(ALEX, 1, AMPLE_MS, 4, "reload");
        rig.play();
        equal(Status.DONE, rig.expectResult(1).status());
    }
}
