import java.nio.file.*;
import java.time.Duration;
import java.util.*;
import org.apache.flink.api.common.eventtime.*;
import org.apache.flink.api.common.functions.*;
import org.apache.flink.api.common.typeinfo.Types;
import org.apache.flink.api.java.tuple.Tuple3;
import org.apache.flink.configuration.Configuration;
import org.apache.flink.streaming.api.datastream.*;
import org.apache.flink.streaming.api.environment.StreamExecutionEnvironment;
import org.apache.flink.streaming.api.functions.*;
import org.apache.flink.streaming.api.functions.co.ProcessJoinFunction;
import org.apache.flink.streaming.api.functions.windowing.ProcessWindowFunction;
import org.apache.flink.streaming.api.windowing.assigners.*;
import org.apache.flink.streaming.api.windowing.evictors.*;
import org.apache.flink.streaming.api.windowing.triggers.*;
import org.apache.flink.streaming.api.windowing.windows.*;
import org.apache.flink.util.*;

/**
 * Records what Flink gives for scripts.txt, in answers.txt. Run it in this folder, with Flink's jars on the class path.
 * In a script, KEY@TIME is a record and a number is a watermark. Upper-case keys are a join's right side.
 * An answer has the scenario, the watermark before the result, its timestamp and its text.
 */
public class Scenarios {
    /** The key, which is empty for a watermark; the time; and the position in the script. */
    public static class Event extends Tuple3<String, Long, Long> {}

    static final List<String> answers = Collections.synchronizedList(new ArrayList<>());
    static final OutputTag<Event> LATE = new OutputTag<Event>("late") {};

    public static void main(String[] args) throws Exception {
        var conf = new Configuration();
        for (String key : List.of("jobmanager.rpc.address", "jobmanager.bind-host", "taskmanager.host", "taskmanager.bind-host", "rest.address", "rest.bind-address")) {
            conf.setString(key, "127.0.0.1");
        }
        conf.setString("rest.bind-port", "0");
        conf.setString("taskmanager.memory.network.min", "128m");
        conf.setString("taskmanager.memory.network.max", "128m");
        var env = StreamExecutionEnvironment.createLocalEnvironment(1, conf);
        for (String line : Files.readAllLines(Path.of("scripts.txt"))) {
            String[] words = line.split(" ");
            var events = new ArrayList<Event>();
            for (int i = 1; i < words.length; i++) {
                int at = words[i].indexOf('@');
                var e = new Event();
                e.setFields(words[i].substring(0, Math.max(at, 0)), Long.parseLong(words[i].substring(at + 1)), (long) i);
                events.add(e);
            }
            WatermarkStrategy<Event> scripted = context -> new Scripted();
            declare(words[0], env.fromData(events).assignTimestampsAndWatermarks(scripted.withTimestampAssigner((e, t) -> e.f1)).filter(e -> !e.f0.isEmpty()));
        }
        env.execute();
        Collections.sort(answers);
        Files.write(Path.of("answers.txt"), answers);
        System.exit(0);
    }

    static Duration ms(long n) { return Duration.ofMillis(n); }

    static void declare(String name, DataStream<Event> events) {
        KeyedStream<Event, String> keyed = events.keyBy(e -> e.f0);
        var tumbling = TumblingEventTimeWindows.of(ms(10));
        var sliding = SlidingEventTimeWindows.of(ms(10), ms(5));
        var session = EventTimeSessionWindows.withGap(ms(10));
        var left = events.filter(e -> e.f0.charAt(0) >= 'a');
        var right = events.filter(e -> e.f0.charAt(0) < 'a');
        switch (name) {
            case "tumbling" -> list(name, keyed.window(tumbling));
            case "offset" -> list(name, keyed.window(TumblingEventTimeWindows.of(ms(10), ms(3))));
            case "lateness" -> list(name, keyed.window(tumbling).allowedLateness(ms(5)));
            case "sliding" -> list(name, keyed.window(sliding));
            case "sliding-lateness" -> list(name, keyed.window(sliding).allowedLateness(ms(6)));
            case "sparse" -> list(name, keyed.window(SlidingEventTimeWindows.of(ms(3), ms(10))));
            case "session" -> list(name, keyed.window(session));
            case "session-lateness" -> list(name, keyed.window(session).allowedLateness(ms(100)));
            case "session-dynamic" -> list(name, keyed.window(EventTimeSessionWindows.<Event>withDynamicGap(e -> e.f2)));
            case "session-count" -> list(name, keyed.window(session).trigger(CountTrigger.of(3)));
            case "count" -> list(name, keyed.countWindow(3));
            case "count-sliding" -> list(name, keyed.countWindow(3, 2));
            case "count-trigger" -> list(name, keyed.window(tumbling).trigger(CountTrigger.of(2)));
            case "purging" -> list(name, keyed.window(tumbling).allowedLateness(ms(5)).trigger(PurgingTrigger.of(EventTimeTrigger.create())));
            case "continuous" -> list(name, keyed.window(tumbling).trigger(ContinuousEventTimeTrigger.of(ms(3))));
            case "continuous-session" -> list(name, keyed.window(session).trigger(ContinuousEventTimeTrigger.of(ms(4))));
            case "count-evictor" -> list(name, keyed.window(tumbling).allowedLateness(ms(5)).evictor(CountEvictor.of(2)));
            case "time-evictor" -> list(name, keyed.window(tumbling).allowedLateness(ms(5)).evictor(TimeEvictor.of(ms(3))));
            case "evict-after" -> list(name, keyed.window(tumbling).allowedLateness(ms(5)).evictor(CountEvictor.of(1, true)));
            case "max-by" -> record(name, keyed.window(tumbling).allowedLateness(ms(5)).maxBy(1).map(e -> e.f0 + "@" + e.f1), true);
            case "timers" -> record(name, keyed.process(new Timers()), true);
            case "cogroup" -> record(name, left.coGroup(right).where(e -> e.f0, Types.STRING).equalTo(e -> e.f0.toLowerCase(), Types.STRING).window(tumbling)
                .apply((CoGroupFunction<Event, Event, String>) (l, r, out) -> out.collect(times(l) + times(r)), Types.STRING), false);
            case "join" -> record(name, left.join(right).where(e -> e.f0, Types.STRING).equalTo(e -> e.f0.toLowerCase(), Types.STRING).window(tumbling)
                .apply((JoinFunction<Event, Event, String>) (l, r) -> l.f1 + "+" + r.f1, Types.STRING), false);
            case "interval" -> record(name, left.keyBy(e -> e.f0).intervalJoin(right.keyBy(e -> e.f0.toLowerCase())).between(ms(-2), ms(3)).process(new Pairs()), false);
            default -> throw new IllegalArgumentException(name);
        }
    }

    static String times(Iterable<Event> events) {
        var times = new ArrayList<Long>();
        events.forEach(e -> times.add(e.f1));
        Collections.sort(times);
        return times.toString().replace(",", "");
    }

    static <W extends Window> void list(String name, WindowedStream<Event, String, W> windowed) {
        var results = windowed.sideOutputLateData(LATE).process(new Listing<W>());
        record(name, results, true);
        record(name, results.getSideOutput(LATE).map(e -> "late " + e.f0), true);
    }

    /** With two inputs the watermark depends on how they interleave, and is left out. */
    static void record(String name, DataStream<String> results, boolean withWatermark) {
        results.process(new ProcessFunction<String, String>() {
            public void processElement(String text, Context c, Collector<String> out) {
                long watermark = c.timerService().currentWatermark();
                answers.add(name + " " + (withWatermark && watermark != Long.MIN_VALUE ? watermark : "-") + " " + (c.timestamp() == Long.MAX_VALUE ? "-" : c.timestamp()) + " " + text);
            }
        });
    }

    static class Scripted implements WatermarkGenerator<Event> {
        public void onEvent(Event e, long time, WatermarkOutput out) { if (e.f0.isEmpty()) out.emitWatermark(new Watermark(time)); }
        public void onPeriodicEmit(WatermarkOutput out) {}
    }

    static class Listing<W extends Window> extends ProcessWindowFunction<Event, String, String, W> {
        public void process(String key, Context c, Iterable<Event> events, Collector<String> out) {
            out.collect(key + (c.window() instanceof TimeWindow w ? "[" + w.getStart() + "," + w.getEnd() + ")" : "") + "=" + times(events));
        }
    }

    static class Pairs extends ProcessJoinFunction<Event, Event, String> {
        public void processElement(Event l, Event r, Context c, Collector<String> out) { out.collect(l.f1 + "+" + r.f1); }
    }

    /** A record sets a timer 5 ms on and deletes that 2 ms on. A timer at an even time sets the next. */
    static class Timers extends KeyedProcessFunction<String, Event, String> {
        public void processElement(Event e, Context c, Collector<String> out) {
            c.timerService().registerEventTimeTimer(e.f1 + 5);
            c.timerService().deleteEventTimeTimer(e.f1 + 2);
        }

        public void onTimer(long time, OnTimerContext c, Collector<String> out) {
            out.collect(c.getCurrentKey());
            if (time % 2 == 0) c.timerService().registerEventTimeTimer(time + 1);
        }
    }
}
