// Opens a file from deep within the standard library, and prints the stack that Java reports each
// time. It runs long enough for those frames to be interpreted, compiled, inlined and deoptimised.

import java.io.FileInputStream;
import java.util.ArrayList;
import java.util.List;
import java.util.TreeMap;
import java.util.concurrent.ConcurrentHashMap;
import java.util.stream.Collectors;
import java.util.stream.IntStream;

public class Witness {
    static final StringBuilder OUT = new StringBuilder();
    static int calls;

    static class Step {
        int take(int x) { return witness(x); }
    }

    // To load it deoptimises the frames that took Step to have no subclass.
    static class OtherStep extends Step {
        int take(int x) { return x; }
    }

    static Step step = new Step();

    static int witness(int x) {
        if (++calls % 997 != 0) return x;
        try {
            if (calls > 150000) Class.forName("Witness$OtherStep");
            new FileInputStream("/dev/null").close(); // line: open
        } catch (Exception e) {
            throw new IllegalStateException(e);
        }
        for (StackTraceElement frame : new Throwable().getStackTrace())
            OUT.append(frame.getClassName() + "." + frame.getMethodName() + ":" + frame.getLineNumber() + " ");
        OUT.append("\n");
        return x;
    }

    static void round(int seed) {
        TreeMap<Integer, Integer> tree = new TreeMap<>((a, b) -> step.take(a) - b);
        List<Integer> list = IntStream.range(0, 40).map(i -> step.take(i * seed % 41)).boxed()
            .sorted((a, b) -> step.take(b) - a).collect(Collectors.toCollection(ArrayList::new));
        ConcurrentHashMap<Integer, Integer> map = new ConcurrentHashMap<>();
        list.forEach(i -> tree.merge(i, map.computeIfAbsent(i, step::take), Integer::sum));
    }

    public static void main(String[] args) throws Exception {
        for (int seed = 0; seed < 600; seed++) round(seed);
        System.out.print(OUT);
        Thread.sleep(300);
    }
}
