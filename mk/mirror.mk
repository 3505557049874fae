# The tests of `race mirror` run under cargo, and start an sshd of their own. The benchmark compares with rsync.
PACKAGES += openssh-client openssh-server rsync
