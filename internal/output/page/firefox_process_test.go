package page

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"sync"
	"syscall"
	"time"
)

// All tests share one Firefox, which starts when the first of them needs it.
var firefox struct {
	once    sync.Once
	err     error
	profile string
	pid     int
	exited  chan struct{}
	session *bidi
}

const firefoxPreferences = `
// As in Chromium, no name resolves, which also stops any service that is not listed here.
user_pref("network.dns.disabled", true);
user_pref("network.proxy.type", 0);
user_pref("network.trr.mode", 5);

// Firefox sends no telemetry.
user_pref("app.normandy.enabled", false);
user_pref("app.shield.optoutstudies.enabled", false);
user_pref("datareporting.healthreport.uploadEnabled", false);
user_pref("datareporting.policy.dataSubmissionEnabled", false);
user_pref("datareporting.usage.uploadEnabled", false);
user_pref("toolkit.telemetry.enabled", false);
user_pref("toolkit.telemetry.unified", false);

// It looks for no updates of itself, its add-ons or its lists.
user_pref("app.update.disabledForTesting", true);
user_pref("browser.safebrowsing.blockedURIs.enabled", false);
user_pref("browser.safebrowsing.downloads.enabled", false);
user_pref("browser.safebrowsing.malware.enabled", false);
user_pref("browser.safebrowsing.phishing.enabled", false);
user_pref("browser.safebrowsing.provider.mozilla.updateURL", "");
user_pref("browser.search.update", false);
user_pref("extensions.getAddons.cache.enabled", false);
user_pref("extensions.systemAddon.update.enabled", false);
user_pref("extensions.update.enabled", false);
user_pref("media.gmp-manager.updateEnabled", false);
user_pref("services.settings.server", "data:,#remote-settings-dummy/v1");

// It does not probe the network, and loads nothing that a test did not ask for.
user_pref("browser.newtab.preload", false);
user_pref("browser.newtabpage.enabled", false);
user_pref("browser.region.network.url", "");
user_pref("browser.startup.page", 0);
user_pref("browser.topsites.contile.enabled", false);
user_pref("dom.push.connection.enabled", false);
user_pref("network.captive-portal-service.enabled", false);
user_pref("network.connectivity-service.enabled", false);
user_pref("network.dns.disablePrefetch", true);
user_pref("network.http.speculative-parallel-limit", 0);
user_pref("network.prefetch-next", false);

// An element must not move between the time that a test finds it and the click.
user_pref("general.smoothScroll", false);
`

func startFirefox(path string) (err error) {
	if firefox.profile, err = os.MkdirTemp("", "vramprof-firefox-"); err != nil {
		return err
	}
	if err := os.WriteFile(filepath.Join(firefox.profile, "user.js"), []byte(firefoxPreferences), 0o600); err != nil {
		return err
	}
	log, err := os.Create(filepath.Join(firefox.profile, "output.log"))
	if err != nil {
		return err
	}
	defer log.Close()

	// With port 0, Firefox listens on a free port of the loopback interface.
	cmd := exec.Command(path, "--headless", "--no-remote", "--profile", firefox.profile,
		"--remote-debugging-port=0", "--remote-allow-origins="+bidiOrigin)
	// Firefox writes to the home folder even with a profile elsewhere. Without
	// the last variable, a release build ignores services.settings.server.
	cmd.Env = append(os.Environ(), "HOME="+firefox.profile, "MOZ_CRASHREPORTER_DISABLE=1", "MOZ_REMOTE_SETTINGS_DEVTOOLS=1")
	cmd.Stdout, cmd.Stderr = log, log
	// Pdeathsig ends Firefox when a panic or a timeout skips the end of TestMain.
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGKILL}
	if err := cmd.Start(); err != nil {
		return err
	}
	firefox.pid, firefox.exited = cmd.Process.Pid, make(chan struct{})
	go func() { _ = cmd.Wait(); close(firefox.exited) }()

	ctx, cancel := context.WithTimeout(context.Background(), startTimeout)
	defer cancel()
	address, err := firefoxAddress(ctx, log.Name())
	if err != nil {
		return err
	}
	if firefox.session, err = dialBidi(address+"/session", routeFirefoxEvent); err != nil {
		return err
	}
	return firefox.session.call(ctx, "session.new", fields{"capabilities": fields{}}, nil)
}

// firefoxAddress waits until Firefox prints where it listens.
func firefoxAddress(ctx context.Context, log string) (string, error) {
	listening := regexp.MustCompile(`WebDriver BiDi listening on (ws://\S+)\n`)
	for {
		output, err := os.ReadFile(log)
		if err != nil {
			return "", err
		}
		if match := listening.FindSubmatch(output); match != nil {
			return string(match[1]), nil
		}
		select {
		case <-ctx.Done():
			return "", fmt.Errorf("firefox did not listen within %v: %s", startTimeout, output)
		case <-firefox.exited:
			output, _ = os.ReadFile(log)
			return "", fmt.Errorf("firefox ended before it listened: %s", output)
		case <-time.After(50 * time.Millisecond):
		}
	}
}

func stopFirefox() {
	if firefox.pid != 0 {
		select {
		case <-firefox.exited:
			// Its ID may belong to another process by now.
		default:
			// The whole group must end, so that no child writes to the profile while it is removed.
			_ = syscall.Kill(-firefox.pid, syscall.SIGKILL)
			<-firefox.exited
		}
	}
	if firefox.profile != "" {
		_ = os.RemoveAll(firefox.profile)
	}
}
