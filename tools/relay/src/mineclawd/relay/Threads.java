package mineclawd.relay;

import java.util.concurrent.ScheduledExecutorService;
import java.util.concurrent.ScheduledThreadPoolExecutor;
import java.util.concurrent.TimeUnit;

/** The relay's threads. They are daemons, so that they never keep a stopped game's process alive. */
final class Threads {
    private static final int IDLE_S = 15;

    private Threads() {}

    static Thread daemon(String job, Runnable task) {
        Thread thread = new Thread(task, "mineclawd-relay-" + job);
        thread.setDaemon(true);
        return thread;
    }

    /** It is never shut down, since work for the game may outlast the last link. Its thread ends when idle. */
    static ScheduledExecutorService timer() {
        var timer = new ScheduledThreadPoolExecutor(1, task -> daemon("timer", task));
        timer.setKeepAliveTime(IDLE_S, TimeUnit.SECONDS);
        timer.allowCoreThreadTimeOut(true);
        timer.setRemoveOnCancelPolicy(true);
        return timer;
    }
}
