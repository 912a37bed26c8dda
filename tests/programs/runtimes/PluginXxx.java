// The class that Reload.java renames and loads.
public class PluginXxx implements Runnable {
    static long sink;
    static int stage;

    // Each new stage takes a branch that the compiled code lacks, beneath compiled callers.
    static long leaf(long x) {
        if (stage == 1) x += 3;
        if (stage == 2) x ^= 5;
        for (int i = 0; i < 30; i += 1 + (x & 1)) x = (x * 31 + i) % 1000003;
        return x;
    }

    static long middle(long x) {
        for (int i = 0; i < 10; i++) x = leaf(x);
        return x;
    }

    public void run() {
        for (int i = 0; i < 15000; i++) {
            stage = i / 5000;
            sink = middle(sink);
        }
    }
}
