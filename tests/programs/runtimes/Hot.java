// Spends its time in compiled Java, and in the native code that it calls.
import java.util.zip.Deflater;

public class Hot {
    static final byte[] INPUT = new byte[1 << 14], OUTPUT = new byte[1 << 15];
    static final Deflater DEFLATER = new Deflater();

    static void inner() {
        for (int i = 0, x = 1; i < 10 * INPUT.length; i++)
            INPUT[i % INPUT.length] = (byte) ((x = x * 31 + i) >> 9);
    }

    static void squeeze() {
        DEFLATER.reset();
        DEFLATER.setInput(INPUT);
        DEFLATER.finish();
        DEFLATER.deflate(OUTPUT);
    }

    static void outer() {
        inner();
        squeeze();
    }

    public static void main(String[] args) {
        for (int round = 0; round < 1500; round++)
            outer();
        System.out.println(ProcessHandle.current().pid());
    }
}
