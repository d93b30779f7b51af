# Process 1 of every sandbox, which the sandbox's own processes cannot signal. protocol.py is its other half.
# It reads requests from descriptor 3 and writes replies to 4. The agent's shell is behind 5 and 6.
# Running a command takes builtins alone, so it works when the disk or the process table is full.
# Checks run in forks of this shell, hence the underscores.
# The transport defines _confine, _entrypoint, and _image_user if it started this shell as root in that user's place.
# The first requests set _workdir, _variables, _processes, _keep and _agent.

((BASH_VERSINFO[0] >= 5)) || { echo "a sandbox needs bash 5 or later" >&2; exit 1; }
exec </dev/null &>/dev/null
_SIGNALS=({1..8} {10..16} {24..27} {29..31})
trap '' "${_SIGNALS[@]}"
hash bash && _bash=${BASH_CMDS[bash]}

# The image's search paths may hold a folder of the agent's, so they are for the task's processes alone.
_inherited=()
for _word in PATH LD_LIBRARY_PATH LD_PRELOAD LC_ALL; do
  [[ ! -v $_word ]] || _inherited+=("$_word=${!_word}")
  unset "$_word"
done
export PATH=/usr/sbin:/usr/bin:/sbin:/bin:/usr/local/bin
export LC_ALL=C

_close_descriptors() { exec 3>&- 4>&- 5>&- 6>&- 7>&-; }

# Turns a fork of this shell into a process of the task.
# _as is empty, or "UID GID GROUPS HOME" for another user than this shell's, which takes _become.
_enter() {
  _close_descriptors
  trap - "${_SIGNALS[@]}"
  _confine
  unset LC_ALL
  [[ $_as ]] || export "${_inherited[@]}" "${_variables[@]}"
  cd -- "$_workdir"
}

# Replaces an entered fork with a new bash, which takes the arguments.
_become() {
  [[ $_as ]] || exec "$_bash" "$@"
  [[ ! -p /proc/self/fd/1 ]] || chown "$_as" /proc/self/fd/1 # Or it could not write to /dev/stdout.
  exec setpriv --reuid "${_as[0]}" --regid "${_as[1]}" --groups "${_as[2]}" \
    env "HOME=${_as[3]}" "${_inherited[@]}" "${_variables[@]}" "$_bash" "$@"
}

# Has a new bash run $_script, which is in no process's arguments.
_become_script() {
  _become -c 'IFS= read -r -d "" _script; exec </dev/null; eval -- "$_script"' bash < <(printf %s "$_script")
}

# Runs $_script as a process of the task, out of the agent's sight.
_run_unseen() (
  _enter || exit
  [[ -z $_as ]] || _become_script
  eval -- "$_script"
)

# Prints each script's exit code. With $_plain, none can change its shell, so they share this one.
_run_each() {
  if [[ $_plain && -z $_as ]] && _enter; then
    for _script; do eval -- "$_script" >/dev/null; echo $?; done
  else
    for _script; do _run_unseen >/dev/null; echo $?; done
  fi
}

# _probe SECONDS SCRIPT... adds each script's exit code to the reply, or an empty field if it is late.
# One fork starts them all, and another takes over after a late one.
_probe() {
  local _seconds=$1 _script _code
  shift
  while (($#)); do
    _note_processes
    while shift; do
      read -r -t "$_seconds" _code || { _signal_new_processes KILL; _reply+=(''); break; }
      _reply+=("$_code")
    done < <(_close_descriptors; _run_each "$@")
  done
}

_note_processes() {
  local all=(/proc/[0-9]*)
  _noted=" ${all[*]} "
}

_signal_new_processes() {
  local each
  for each in /proc/[0-9]*; do
    [[ $_noted == *" $each "* ]] || kill "-$1" "${each#/proc/}"
  done
}

# Returns once every other process is gone.
_stop_all() {
  local each patience=500
  kill -KILL -1
  for each in /proc/[0-9]*; do
    while [[ $each != /proc/1 && -e $each ]] && ((patience-- > 0)); do sleep 0.002; done
  done
}

# The kernel's own cap spares root, so pods need this one.
_hold_process_cap() {
  local all=(/proc/[0-9]*)
  ((${#all[@]} >= _processes)) || return 0
  _crowded=1
  _stop_all
}
