#!/usr/bin/env bash
# Runs end-to-end cases on Debian 12's kernel under QEMU: kernels.sh PATTERN [TEST FLAG...]
# The guest sees this machine's files, read-only, and has no network.
# With OLD_KERNEL=1 it is Debian 11's kernel, on which the eBPF source must refuse to start.
set -euo pipefail
cd "$(dirname "$0")/.."
pattern=$1
shift
work=$PWD/build/kernels
PATH=$PATH:/usr/sbin:/sbin

for tool in qemu-system-x86_64 busybox cpio modprobe apt-get; do
    command -v "$tool" >/dev/null || {
        echo "test-kernels needs $tool: on Debian 12, install qemu-system-x86 busybox-static cpio kmod" >&2
        exit 1
    }
done

cache=${XDG_CACHE_HOME:-$HOME/.cache}/vramprof
series='6\.1'
modules=('*/fscache/*' '*/netfs/*')
apt=(-qq)
if [ -n "${OLD_KERNEL-}" ]; then
    # These package lists are our own, so the machine's stay as they are.
    lists=$cache/bullseye
    mkdir -p "$lists/partial"
    echo 'deb [signed-by=/usr/share/keyrings/debian-archive-keyring.gpg] http://deb.debian.org/debian bullseye main' >"$lists.list"
    series='5\.10'
    modules=('*/fscache/*')
    apt+=(-o "Dir::Etc::sourcelist=$lists.list" -o Dir::Etc::sourceparts=- -o "Dir::State::lists=$lists" -o "Dir::Cache=$lists.cache")
    apt-get "${apt[@]}" update
fi

package=$(apt-cache "${apt[@]}" depends linux-image-amd64 | grep -om 1 "linux-image-$series\..*") || {
    echo "test-kernels needs Debian 12's package lists; run apt-get update" >&2
    exit 1
}
release=${package#linux-image-}
kernel=$cache/$package
if [ ! -d "$kernel" ]; then
    mkdir -p "$kernel.part"
    (cd "$kernel.part" && apt-get "${apt[@]}" download "$package" 2>/dev/null && dpkg-deb --fsys-tarfile ./*.deb |
        tar -x --wildcards './boot/vmlinuz*' '*/modules.*' '*/virtio/*' '*/9p/*' "${modules[@]}" && rm ./*.deb)
    depmod -b "$kernel.part" "$release"
    mv "$kernel.part" "$kernel"
fi

rm -rf "$work"
mkdir -p "$work"/root/{bin,host,modules}
"${GO:-go}" test -c -o "$work/e2e.test" ./e2e
cp "$(command -v busybox)" "$work/root/bin"
modprobe -d "$kernel" -S "$release" --show-depends -a virtio_pci 9pnet_virtio 9p |
    awk '$1 == "insmod" && !seen[$2]++ { print $2 }' >"$work/modules"
xargs cp -t "$work/root/modules" <"$work/modules"

{
    printf 'cd %q && uname -r && ' "$PWD/e2e"
    printf '%q ' env CI=true VRAMPROF_E2E_PREBUILT=1 TMPDIR=/run/tmp PATH=/usr/sbin:/usr/bin:/sbin:/bin \
        "$work/e2e.test" -test.v -test.timeout=20m -test.run "$pattern" "$@"
} >"$work/root/tests"
cat >"$work/root/init" <<END
#!/bin/busybox sh
/bin/busybox --install /bin
for module in $(xargs -n 1 basename <"$work/modules" | xargs); do insmod /modules/\$module; done
mount -t 9p -o ro,trans=virtio,version=9p2000.L,cache=loose,msize=512000 host /host
mount -t proc proc /host/proc && mount -t sysfs sys /host/sys && mount -t devtmpfs dev /host/dev
mkdir /host/dev/shm /host/dev/pts && mount -t tmpfs shm /host/dev/shm && mount -t devpts pts /host/dev/pts
ln -s /proc/self/fd /host/dev/fd
mount -t tmpfs run /host/run && mkdir -m 1777 /host/run/tmp && cp /tests /host/run
ip link set lo up
ulimit -n 524288
exec switch_root /host /bin/bash -c 'bash /run/tests; echo "status \$?"; $(command -v busybox) poweroff -f'
END
chmod +x "$work/root/init"
(cd "$work/root" && find . | cpio --quiet -o -H newc) >"$work/initramfs"

# Without expedited RCU, most of the time would go to waiting for probes to be closed.
timeout 1500 qemu-system-x86_64 -accel tcg -cpu max -smp 2 -m 3G -nodefaults -display none -no-reboot -serial stdio \
    -kernel "$kernel/boot/vmlinuz-$release" -initrd "$work/initramfs" \
    -append "console=ttyS0 quiet panic=-1 mitigations=off ${KERNEL_ARGUMENTS-rcupdate.rcu_expedited=1}" \
    -virtfs local,path=/,mount_tag=host,security_model=none,readonly=on,multidevs=remap </dev/null |
    tr -d '\r' | tee "$work/log" | grep -v '^=== '
grep -qx 'status 0' "$work/log" && grep -q '^--- PASS' "$work/log"
