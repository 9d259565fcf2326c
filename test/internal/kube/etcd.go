//go:build linux

package main

import (
	"net/url"

	"github.com/spf13/cobra"
	"go.etcd.io/etcd/server/v3/embed"
)

func newEtcd() *cobra.Command {
	return &cobra.Command{Use: "etcd FOLDER ADDRESS", Args: cobra.ExactArgs(2), RunE: func(_ *cobra.Command, args []string) error {
		config := embed.NewConfig()
		config.Dir, config.LogLevel, config.UnsafeNoFsync = args[0], "warn", true
		config.ListenClientUrls = []url.URL{{Scheme: "http", Host: args[1]}}
		config.AdvertiseClientUrls = config.ListenClientUrls
		config.ListenPeerUrls = []url.URL{{Scheme: "http", Host: "127.0.0.1:0"}}
		etcd, err := embed.StartEtcd(config)
		if err != nil {
			return err
		}
		return <-etcd.Err()
	}}
}
