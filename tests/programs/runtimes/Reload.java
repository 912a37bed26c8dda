// Loads, compiles, deoptimises and unloads classes that differ only in their names, so that each
// takes the addresses of one before it. callA() only ever runs PluginA00 to PluginA99, and so
// on. The argument is the number of rounds.

import java.nio.charset.StandardCharsets;

public class Reload extends ClassLoader {
    static String template;
    static int round;

    static Runnable load(String prefix) throws Exception {
        String name = prefix.concat(Integer.toString(100 + round % 100).substring(1));
        byte[] bytes = template.replace("PluginXxx", name).getBytes(StandardCharsets.ISO_8859_1);
        return (Runnable) new Reload().defineClass(name, bytes, 0, bytes.length).getConstructor().newInstance();
    }

    static void callA() throws Exception { load("PluginA").run(); }

    static void callB() throws Exception { load("PluginB").run(); }

    static void callC() throws Exception { load("PluginC").run(); }

    public static void main(String[] args) throws Exception {
        byte[] bytes = Reload.class.getResourceAsStream("PluginXxx.class").readAllBytes();
        template = new String(bytes, StandardCharsets.ISO_8859_1);
        for (round = 0; round < Integer.parseInt(args[0]); round++) {
            if (round % 3 == 0) callA();
            if (round % 3 == 1) callB();
            if (round % 3 == 2) callC();
            System.gc();
        }
    }
}
