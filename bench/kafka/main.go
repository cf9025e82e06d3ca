// Kafka is both contestants of the job connectors/kafka. It fills a topic of an in-process
// kfake with $MESSAGES JSON messages, times reading it, and writes a checksum to result.txt:
//
//	kafka [-bare] [-cpuprofile FILE]
package main

import (
	"cmp"
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"runtime/pprof"
	"strconv"
	"time"

	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/millrace/millrace/connectors/kafka"
	"github.com/millrace/millrace/dataset"
	"github.com/millrace/millrace/engine"
	"github.com/millrace/millrace/expr"
	"github.com/millrace/millrace/formats/json"
)

const topic, partitions = "bids", 4

var (
	bare       = flag.Bool("bare", false, "consume with franz-go alone, and decode nothing")
	cpuProfile = flag.String("cpuprofile", "", "write a CPU profile of the timed part to this `file`")
)

func main() {
	flag.Parse()
	if err := run(context.Background()); err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context) (err error) {
	messages, err := strconv.ParseInt(cmp.Or(os.Getenv("MESSAGES"), "5000000"), 10, 64)
	if err != nil {
		return err
	}
	cluster, err := kfake.NewCluster(kfake.NumBrokers(1), kfake.SeedTopics(partitions, topic))
	if err != nil {
		return err
	}
	defer cluster.Close()
	if err := fill(ctx, cluster.ListenAddrs(), messages); err != nil {
		return err
	}
	if *cpuProfile != "" {
		file, createErr := os.Create(*cpuProfile)
		if createErr != nil {
			return createErr
		}
		defer func() { err = errors.Join(err, file.Close()) }()
		if err := pprof.StartCPUProfile(file); err != nil {
			return err
		}
		defer pprof.StopCPUProfile()
	}
	read := decode
	if *bare {
		read = consume
	}
	start := time.Now()
	sum, err := read(ctx, cluster.ListenAddrs(), messages)
	if err != nil {
		return err
	}
	fmt.Printf("engine_s %.4f\n", time.Since(start).Seconds())
	return os.WriteFile("result.txt", fmt.Appendln(nil, sum), 0o666)
}

// fill gives each message a price that is also its timestamp, which the bare consumer can add up.
func fill(ctx context.Context, brokers []string, messages int64) error {
	client, err := kgo.NewClient(kgo.SeedBrokers(brokers...), kgo.DefaultProduceTopic(topic), kgo.RecordPartitioner(kgo.RoundRobinPartitioner()))
	if err != nil {
		return err
	}
	defer client.Close()
	var outcome kgo.FirstErrPromise
	for i := range messages {
		price := 1 + i*7919%100_000
		value := fmt.Appendf(nil, `{"auction":%d,"bidder":%d,"price":%d,"channel":"channel-%d"}`, i/10, i*31%10_007, price, i%100)
		client.Produce(ctx, &kgo.Record{Value: value, Timestamp: time.UnixMilli(price)}, outcome.Promise())
	}
	return outcome.Err()
}

func consume(ctx context.Context, brokers []string, messages int64) (sum int64, err error) {
	client, err := kgo.NewClient(kgo.SeedBrokers(brokers...), kgo.ConsumeTopics(topic))
	if err != nil {
		return 0, err
	}
	defer client.Close()
	for messages > 0 && err == nil {
		fetches := client.PollFetches(ctx)
		fetches.EachRecord(func(record *kgo.Record) { sum += record.Timestamp.UnixMilli() })
		messages, err = messages-int64(fetches.NumRecords()), fetches.Err()
	}
	return sum, err
}

// decode uses every column, so that none is skipped.
func decode(ctx context.Context, brokers []string, _ int64) (sum int64, err error) {
	type bid struct {
		Auction, Bidder, Price int64
		Channel                string
	}
	source := kafka.Source(kafka.Cluster{Brokers: brokers}, topic, json.Format(), kafka.EndAt(kafka.Latest()))
	bids := dataset.Read[bid](engine.NewEnv(engine.Parallelism(2)), source)
	totals, err := dataset.Aggregate[bid](bids.GroupBy("Channel"),
		expr.Max(expr.Col("Auction")).As("Auction"), expr.Max(expr.Col("Bidder")).As("Bidder"), expr.Sum(expr.Col("Price")).As("Price")).Collect(ctx)
	for _, total := range totals {
		sum += total.Price
	}
	return sum, err
}
