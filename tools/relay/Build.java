import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.List;
import java.util.spi.ToolProvider;
import java.util.stream.Stream;

/**
 * Builds the relay library with nothing but a JDK: {@code java tools/relay/Build.java [OUTPUT_FOLDER]}.
 *
 * <p>{@code mineclawd-relay.jar} is the library. {@code mineclawd-relay-test.jar} holds its tests, test host,
 * benchmark and the chain's proxy, and finds the library beside itself.
 */
public final class Build {
    private static final String LIBRARY = "mineclawd-relay.jar";
    private static final String TESTS = "mineclawd-relay-test.jar";

    public static void main(String[] arguments) throws Exception {
        // Run from source, a class's location is that of its source file.
        Path home = Path.of(Build.class.getProtectionDomain().getCodeSource().getLocation().toURI()).getParent();
        Path output = Files.createDirectories(arguments.length > 0 ? Path.of(arguments[0]) : home.resolve("build"));
        Path library = output.resolve(LIBRARY);
        Path scratch = Files.createTempDirectory("mineclawd-relay");
        try {
            Path classes = compile(scratch.resolve("library"), scratch, home.resolve("src"));
            jar(library, classes, "Automatic-Module-Name: mineclawd.relay", "-C",
                    home.resolve("resources").toString(), ".");
            classes = compile(scratch.resolve("tests"), classes, home.resolve("test"),
                    home.resolveSibling("chain").resolve("src"));
            jar(output.resolve(TESTS), classes, "Class-Path: " + LIBRARY + "\nMain-Class: mineclawd.host.TestHost");
        } finally {
            try (Stream<Path> paths = Files.walk(scratch)) {
                paths.sorted(Comparator.reverseOrder()).forEach(path -> path.toFile().delete());
            }
        }
        System.out.println(library);
    }

    private static Path compile(Path classes, Path classPath, Path... roots) throws IOException {
        List<String> command = new ArrayList<>(List.of("--release", "17", "-encoding", "UTF-8", "-Xlint:all", "-Werror",
                "-Xdoclint:all,-missing", "-g", "-d", classes.toString(), "-cp", classPath.toString()));
        for (Path root : roots) {
            try (Stream<Path> paths = Files.walk(root)) {
                paths.map(Path::toString).filter(path -> path.endsWith(".java")).sorted().forEach(command::add);
            }
        }
        run("javac", command);
        return classes;
    }

    private static void jar(Path jar, Path classes, String manifest, String... more) throws IOException {
        Path manifestFile = Files.writeString(classes.resolveSibling("manifest"), manifest + "\n");
        List<String> command = new ArrayList<>(List.of(
                "--create", "--file", jar.toString(), "--manifest", manifestFile.toString(), "-C", classes.toString(),
                "."));
        command.addAll(List.of(more));
        run("jar", command);
    }

    private static void run(String name, List<String> arguments) {
        ToolProvider tool = ToolProvider.findFirst(name)
                .orElseThrow(() -> new IllegalStateException("This Java has no " + name + ": use a JDK, 17 or later."));
        if (tool.run(System.out, System.err, arguments.toArray(String[]::new)) != 0) {
            throw new IllegalStateException(name + " failed.");
        }
    }
}
