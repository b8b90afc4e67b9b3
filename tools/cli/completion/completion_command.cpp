// Each shell's script asks the program what may come next, so none of them can fall behind it.
#include "sluice/tools/cli/completion/suggestions.hpp"

namespace sluice::completion {
namespace {

constexpr std::string_view kBash = R"script(# Completion of sluice for bash.
_sluice() {
  local program=${1/#\~\//$HOME/} word
  COMPREPLY=()
  while IFS=$'\t' read -r word _; do
    if [[ $word == :files ]]; then
      compopt -o filenames
      mapfile -t -O "${#COMPREPLY[@]}" COMPREPLY < <(compgen -f -- "$2")
      continue
    fi
    [[ $word != *= ]] || compopt -o nospace
    # Bash replaces only what follows an option's "=".
    [[ $word != -*=* || $2 == -* ]] || word=${word#*=}
    COMPREPLY+=("$word")
  done < <("$program" completion bash --line="${COMP_LINE:0:COMP_POINT}" 2>/dev/null)
}
complete -F _sluice sluice
)script";

constexpr std::string_view kZsh = R"script(#compdef sluice
_sluice() {
  local word help files
  local -a whole keys
  while IFS=$'\t' read -r word help; do
    case $word in
      :files) files=1 ;;
      *=) keys+=("$word:$help") ;;
      *) whole+=("$word${help:+:$help}") ;;
    esac
  done < <(${~words[1]} completion zsh --line="${words[1,CURRENT-1]} $PREFIX" 2>/dev/null)
  _describe sluice whole -- keys -S ''
  if [[ -n $files ]]; then
    compset -P '--*='
    _files
  fi
  (( compstate[nmatches] ))
}
if [[ $funcstack[1] == _sluice ]]; then _sluice "$@"; else compdef _sluice sluice; fi
)script";

constexpr std::string_view kFish = R"script(# Completion of sluice for fish.
function __sluice_next
    set -l program (commandline -opc)[1]
    set program (string replace -r '^~/' $HOME/ -- $program)
    $program completion fish --line=(commandline -pc | string collect) 2>/dev/null
end
complete -c sluice -f -a '(__sluice_next | string match -v :files)'
complete -c sluice -F -n 'contains -- :files (__sluice_next)'
)script";

constexpr std::array<std::string_view, 3> kShells{"bash", "zsh", "fish"};
constexpr std::array kScripts{kBash, kZsh, kFish};

}  // namespace

SLUICE_COMMAND(completion, "Print the script that completes commands in a shell") {
  std::string shell;
  std::optional<std::string> typed;  // how a script asks
  line.require("SHELL", shell, "The shell that is to read it", "bash|zsh|fish");
  line.add("--line", typed, "");
  line.parse();
  const std::string_view script = kScripts.at(read_choice(Value::of_text("", shell, {}), kShells));
  print_out(typed ? suggest(*typed, line.program) : std::string(script));
}

}  // namespace sluice::completion
