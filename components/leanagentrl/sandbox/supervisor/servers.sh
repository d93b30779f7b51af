# What goes on running through the tests: the image's services, and what the agent left.

# _start_entrypoint SECONDS runs the image's, with the idle command that Harbor gives it. It waits for that to
# begin, which shows that the set-up is over. The reply is the exit code, if the entrypoint has ended.
_start_entrypoint() {
  local _workdir=$PWD deadline=$((SECONDS + $1)) code= each words
  until [[ $_idle ]] || read -r -t 0.02 code || ((SECONDS > deadline)); do
    for each in /proc/[0-9]*; do
      mapfile -d '' words <"$each/cmdline" && [[ ${words[*]} == "sleep infinity" ]] && _idle=${each#/proc/}
    done
  done < <(
    _close_descriptors
    (_enter && _become -c 'exec "$@"' bash "${_entrypoint[@]}" sleep infinity) >/dev/null
    echo $?
  )
  _reply=("$code")
}

# Is it one of the two processes that carry a pod's stream?
_is_relay() { [[ $1/fd/0 -ef /proc/1/fd/4 || $1/fd/1 -ef /proc/1/fd/3 ]]; }

# Not counting this shell's forks, the relay, zombies, the agent's shell, the idle command, or those given.
_something_runs() {
  local each ours words
  mapfile -d '' ours </proc/1/cmdline
  for each in /proc/[0-9]*; do
    mapfile -d '' words <"$each/cmdline" || continue
    [[ -z $words || ${words[*]} == "${ours[*]}" || $words == /proc/1/exe ]] && continue
    [[ " $_shell $_idle $* " == *" ${each#/proc/} "* ]] || _is_relay "$each" || return 0
  done
  return 1
}

_freeze_all() {
  local each
  kill -STOP -1
  for each in /proc/[0-9]*; do
    ! _is_relay "$each" || kill -CONT "${each#/proc/}"
  done
  return 0
}

# Prints a line for each of the folders and all that they hold. Not even root can set a change time.
_stamps() (
  _close_descriptors
  shopt -s globstar dotglob
  for folder; do
    all=("$folder" "$folder"/**)
    for ((at = 0; at < ${#all[@]}; at += 500)); do
      stat -c '%i %z|%s %y|%n' -- "${all[@]:at:500}"
    done
  done
)

# _probe_beside_servers SCRIPT SECONDS REWARDS ASIDE
# The rewards' folder becomes a link to a descriptor that the tests alone inherit. Behind it is a copy, since a
# process may have the original open. That takes its place once nothing runs, or else the probe has failed.
_probe_beside_servers() {
  chmod +t -- "${3%/*}"
  cp -a -- "$3" "$4" && rm -r -- "$3" && ln -s /proc/self/fd/198 "$3" || return
  kill -CONT -1
  _probe "$2" "$1" 198<"$4"
  _stop_all
  _empty "$3" && rmdir -- "$3" && mv -- "$4" "$3" || _reply=()
}
