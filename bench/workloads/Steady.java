// Does what ../steady.c does, under 30 frames.
import java.util.stream.DoubleStream;

public class Steady {
    static final int WINDOWS = 201, DEPTH = 30;
    static final long WINDOW_NS = 10_000_000, LONGEST_STEP_NS = 1000;

    static double slowdownInWindow(int depth) {
        if (depth > 0) return slowdownInWindow(depth - 1);
        long startNs = System.nanoTime(), timeNs = startNs, workedNs = 1;
        while (timeNs - startNs < WINDOW_NS) {
            long stepNs = System.nanoTime() - timeNs;
            workedNs += stepNs <= LONGEST_STEP_NS ? stepNs : 0;
            timeNs += stepNs;
        }
        return (double) (timeNs - startNs) / workedNs - 1;
    }

    public static void main(String[] args) {
        DoubleStream slowdowns = DoubleStream.generate(() -> slowdownInWindow(DEPTH));
        System.out.println(slowdowns.limit(WINDOWS).sorted().toArray()[WINDOWS / 2]);
    }
}
