// Works in a virtual thread, before and after it has waited. It needs Java 21.
public class Fibers {
    static volatile long sink;

    static void spin() {
        for (int i = 0; i < 40_000_000; i++) sink = sink * 31 + i;
    }

    static void before() { spin(); }

    static void after(int depth) {
        if (depth > 0) {
            after(depth - 1);
        } else {
            Thread.yield();
            spin();
        }
    }

    static void task() {
        before();
        after(100);
    }

    public static void main(String[] args) throws Exception {
        Thread.startVirtualThread(Fibers::task).join();
    }
}
