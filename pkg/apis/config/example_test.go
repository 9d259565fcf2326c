package config_test

import (
	"fmt"
	"log"

	"github.com/preadmit/preadmit/pkg/apis/config"
)

func ExampleDecode() {
	args, err := config.Decode([]byte(`{"maxHold": "3s"}`))
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(args.Mode, args.MaxHold.Duration, args.SettleTime.Duration)
	// Output: Enforce 3s 3s
}
