// Loads, compiles, deoptimises and unloads classes that differ only in their names, so that each
// takes the addresses of one before it. callAaa() only ever runs PluginAaa, and so on. The argument
// is the number of rounds.

import java.nio.charset.StandardCharsets;

public class Reload extends ClassLoader {
    static String template;

    static Runnable load(String name) throws Exception {
        byte[] bytes = template.replace("PluginXxx", name).getBytes(StandardCharsets.ISO_8859_1);
        return (Runnable) new Reload().defineClass(name, bytes, 0, bytes.length).getConstructor().newInstance();
    }

    static void callAaa() throws Exception { load("PluginAaa").run(); }

    static void callBbb() throws Exception { load("PluginBbb").run(); }

    static void callCcc() throws Exception { load("PluginCcc").run(); }

    public static void main(String[] args) throws Exception {
        byte[] bytes = Reload.class.getResourceAsStream("PluginXxx.class").readAllBytes();
        template = new String(bytes, StandardCharsets.ISO_8859_1);
        for (int round = 0; round < Integer.parseInt(args[0]); round++) {
            if (round % 3 == 0) callAaa();
            if (round % 3 == 1) callBbb();
            if (round % 3 == 2) callCcc();
            System.gc();
        }
    }
}
