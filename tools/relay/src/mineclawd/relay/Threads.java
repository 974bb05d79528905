package mineclawd.relay;

import java.util.concurrent.ScheduledExecutorService;
import java.util.concurrent.ScheduledThreadPoolExecutor;
import java.util.concurrent.ThreadPoolExecutor;

/** The relay's threads. They are daemons, so that they never keep a stopped game's process alive. */
final class Threads {
    private Threads() {}

    static Thread daemon(String job, Runnable task) {
        Thread thread = new Thread(task, "mineclawd-relay-" + job);
        thread.setDaemon(true);
        return thread;
    }

    /** Once it is shut down it drops new tasks, as there is no link left for them to act on. */
    static ScheduledExecutorService timer() {
        var timer = new ScheduledThreadPoolExecutor(1, task -> daemon("timer", task), new ThreadPoolExecutor.DiscardPolicy());
        timer.setRemoveOnCancelPolicy(true);
        return timer;
    }
}
