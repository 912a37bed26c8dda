// Input for the Java workload: maps, sorting, regular expressions and streams.
import java.util.ArrayList;
import java.util.Comparator;
import java.util.List;
import java.util.regex.Pattern;
import java.util.stream.Collectors;

public class Orders {
    public static void main(String[] args) {
        Pattern lucky = Pattern.compile("item-\\d*7$");
        long total = 0;
        for (int round = 0; round < 40; round++) {
            List<String> names = new ArrayList<>();
            for (int i = 0; i < 120000; i++) names.add("item-" + (i + round) * 7919L % 100003);
            names.sort(Comparator.naturalOrder());
            total += names.stream().filter(name -> lucky.matcher(name).find())
                    .collect(Collectors.groupingBy(name -> name, Collectors.counting())).size();
        }
        System.out.println(total);
    }
}
