// Makes every kind of Java call, in chains that test_java.py knows. Each argument after the first
// names a phase, and the first is the CPU time of each in milliseconds.

import java.lang.invoke.MethodHandle;
import java.lang.invoke.MethodHandles;
import java.lang.invoke.MethodType;
import java.lang.management.ManagementFactory;
import java.lang.management.ThreadMXBean;
import java.security.MessageDigest;
import java.util.function.LongUnaryOperator;

public class Chains {
    static final ThreadMXBean THREADS = ManagementFactory.getThreadMXBean();
    static final byte[] FROM = new byte[1 << 16], TO = new byte[1 << 16];
    static final Shape[] SHAPES = { new Square(), new Circle(), new Line() };
    static MethodHandle handle;
    static volatile long sink;

    interface Shape {
        long area(long x);
    }

    static class Square implements Shape {
        public long area(long x) { return x * x + 1; }
    }

    static class Circle implements Shape {
        public long area(long x) { return x * x * 3 + 1; }
    }

    static class Line implements Shape {
        public long area(long x) { return x + 1; }
    }

    // The JVM records a position only in a loop whose count it cannot tell.
    static long spin(long x) {
        for (int i = 0; i < 600; i += 1 + (x & 1)) x = (x * 31 + i) % 1000003; // line: spin
        return x;
    }

    static long spin(double x) { return spin((long) x); }

    static void inlining() {
        for (int i = 0; i < 500; i++) sink += spin(i + 0.5);
    }

    // Nearly all of this is prologues, epilogues and dispatch.
    static void dispatch() {
        long x = 0;
        for (int i = 0; i < 30000; i++) x = SHAPES[i % 3].area(x);
        sink = x + descend(20, 1, 2, 3, 4, 5, 6, 7);
    }

    static long descend(int depth, long a, long b, long c, long d, long e, long f, long g) {
        if (depth < 2) return a + g;
        return descend(depth - 1, b, c, d, e, f, g, a) + descend(depth - 2, g, f, e, d, c, b, a);
    }

    // The JVM has a coding of its own for the last character of this name.
    static long viaHandle\ud835\udc9c(long x) { return spin(x); }

    static void handles() throws Throwable {
        LongUnaryOperator lambda = x -> spin(x);
        for (int i = 0; i < 200; i++) sink += (long) handle.invokeExact(lambda.applyAsLong(i));
    }

    static synchronized long raise(int depth, int[] array) {
        return depth == 0 ? array[0] : raise(depth - 1, array) + 1;
    }

    static void exceptions() {
        for (int i = 0; i < 200; i++) {
            try {
                sink += raise(6, i == 0 ? null : new int[i % 3]);
            } catch (RuntimeException e) {
                sink++;
            }
        }
    }

    static void copy() { System.arraycopy(FROM, 1, TO, 0, FROM.length - 1); }

    static void intrinsics() throws Exception {
        for (int i = 0; i < 1000; i++) copy();
        MessageDigest.getInstance("SHA-256").digest(TO);
    }

    static native long down(long x);

    static long up(long x) { return spin(x); }

    static void jni() {
        for (int i = 0; i < 200; i++) sink += down(i);
    }

    static void collect() {
        for (int i = 0; i < 20; i++) System.gc();
    }

    static void sleep() throws Exception { Thread.sleep(300); }

    static void run(String phase) throws Throwable {
        switch (phase) {
        case "inlining": inlining(); break;
        case "dispatch": dispatch(); break;
        case "handles": handles(); break;
        case "exceptions": exceptions(); break;
        case "intrinsics": intrinsics(); break;
        case "jni": jni(); break;
        case "collect": collect(); break;
        case "sleep": sleep(); break;
        case "wait": System.out.println("ready"); System.in.read(); break;
        default: throw new IllegalArgumentException(phase);
        }
    }

    public static void main(String[] args) throws Throwable {
        if (System.getProperty("library") != null) System.load(System.getProperty("library"));
        MethodType type = MethodType.methodType(long.class, long.class);
        handle = MethodHandles.lookup().findStatic(Chains.class, "viaHandle\ud835\udc9c", type);
        for (int i = 1; i < args.length; i++) {
            boolean once = args[i].matches("sleep|wait|collect");
            long end = THREADS.getCurrentThreadCpuTime() + Long.parseLong(args[0]) * 1000000;
            do run(args[i]); while (!once && THREADS.getCurrentThreadCpuTime() < end);
        }
    }
}
