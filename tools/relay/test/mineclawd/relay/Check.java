package mineclawd.relay;

import java.lang.reflect.InvocationTargetException;
import java.lang.reflect.Modifier;
import java.util.Arrays;
import java.util.Comparator;
import java.util.Objects;
import java.util.function.BooleanSupplier;

/**
 * Assertions, and the runner: {@code Check CLASS} runs each static method of that class that takes a {@link Rig},
 * with a new rig.
 */
final class Check {
    static final int PATIENCE_MS = 20_000;

    private Check() {}

    public static void main(String[] arguments) throws Exception {
        var tests = Arrays.stream(Class.forName("mineclawd.relay." + arguments[0]).getDeclaredMethods())
                .filter(method -> !Modifier.isPrivate(method.getModifiers()))
                .sorted(Comparator.comparing(method -> method.getName()))
                .toList();
        boolean failed = tests.isEmpty();
        for (var test : tests) {
            Rig rig = new Rig();
            try {
                test.invoke(null, rig);
                System.out.println("ok " + test.getName());
            } catch (InvocationTargetException error) {
                failed = true;
                System.out.println("FAILED " + test.getName() + ", with the log " + rig.log);
                error.getCause().printStackTrace(System.out);
            } finally {
                rig.close();
            }
        }
        System.exit(failed ? 1 : 0);
    }

    static void equal(Object expected, Object actual) {
        that(Objects.deepEquals(expected, actual), "expected " + expected + " but got " + actual);
    }

    static void that(boolean holds, String otherwise) {
        if (!holds) {
            throw new AssertionError(otherwise);
        }
    }

    static void eventually(BooleanSupplier condition) throws InterruptedException {
        for (int waitedMs = 0; !condition.getAsBoolean(); waitedMs++) {
            that(waitedMs < PATIENCE_MS, "it never happened");
            Thread.sleep(1);
        }
    }
}
