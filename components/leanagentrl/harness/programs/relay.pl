# relay.pl PORT LOG COMMAND runs a harness, and holds its connections for inside.py, which visits PORT + 1.
# It is in Perl because every Debian and Ubuntu image has that, and bash cannot listen.
use strict;
use IO::Select;
use IO::Socket::INET;
use POSIX qw(WNOHANG setsid);

my ($port, $log, $command) = @ARGV;
my ($MAX_CONNECTIONS, $MAX_NEWS, $TICK) = (64, 2**20, 0.1);
my ($door, $visits) = map {
  IO::Socket::INET->new(LocalAddr => '127.0.0.1', LocalPort => $_, Listen => 128) or die "port $_: $!\n"
} $port, $port + 1;

open(my $output, '>', $log) or die "$log: $!\n";
exit 0 if fork // die "fork: $!\n";
setsid;
open(STDOUT, '>&', $output);
open(STDERR, '>&', $output);
my $harness = fork // die "fork: $!\n";
if (!$harness) {
  setsid;
  exec 'bash', '-c', $command or die "bash: $!\n";
}
$0 = 'relay';
$SIG{PIPE} = 'IGNORE';

my ($count, $news, $ended, %sockets, %numbers) = (0, '', 0);

sub hang_up {
  my $socket = delete $sockets{ $_[0] } or return;
  delete $numbers{ fileno $socket };
  close $socket;
}

# Waits for the harness, or for any of the other handles. Says whether one of those is ready.
sub gather {
  my ($seconds, @others) = @_;
  my @watched = length $news < $MAX_NEWS ? values %sockets : ();
  push @watched, $door if keys %sockets < $MAX_CONNECTIONS;
  my $other_is_ready;
  for my $ready (IO::Select->new(@watched, @others)->can_read($seconds)) {
    if ($ready == $door) {
      my $socket = $door->accept or next;
      $sockets{ $numbers{ fileno $socket } = ++$count } = $socket;
    } elsif (my $number = $numbers{ fileno $ready }) {
      next if length $news >= $MAX_NEWS;
      sysread($ready, my $data, 2**16) or hang_up($number);
      $data =~ s/([^ -\$&-~])/sprintf '%%%02X', ord $1/ge;
      $news .= "$number $data\n";
    } else {
      $other_is_ready = 1;
    }
  }
  if (!$ended && waitpid($harness, WNOHANG) > 0) {
    $ended = 1;
    $news .= 'exit ' . ($? & 127 ? 128 + ($? & 127) : $? >> 8) . "\n";
  }
  return $other_is_ready;
}

while (1) {
  gather($TICK, $visits) or next;
  my $visit = $visits->accept or next;
  while (my $line = <$visit>) {
    my ($word, $data) = $line =~ /^(\w+) ?(.*)$/;
    if ($word eq 'stop') {
      # Not its group, which has the agent's servers.
      kill('KILL', $harness) and waitpid($harness, 0) unless $ended;
      close $_ for $door, $visits;
      exit 0;
    } elsif ($word eq 'wait') {
      for (my $left = $data; $left > 0 && $news eq ''; $left -= $TICK) { gather($left < $TICK ? $left : $TICK) }
      print $visit $news;
      $news = '';
      last;
    } elsif ($data eq '') {
      hang_up($word);
    } elsif (my $socket = $sockets{$word}) {
      $data =~ s/%(..)/chr hex $1/ge;
      print $socket $data;
    }
  }
  close $visit;
}
