# These definitions replace or add to jaq's, wherever a filter that a model writes for jq would mean something else.
# A name that starts with `_` is used by `syntax.rs`, or is defined in `natives.rs`.

def _index: if isnumber then floor else . end;
def _slice($from; $to): if . == null then . else .[($from // 0 | floor):($to // length | ceil)] end;
def _divide($a; $b): if $b == 0 then error("\($a) cannot be divided by zero") else $a / $b | _whole end;
def _remainder($a; $b): ($a | trunc | _whole) % ($b | trunc | _whole);

# jq makes the objects and arrays on the way to a new value.
def _make_way($path):
  if $path == [] then . else
    $path[0] as $step
    | if . != null then . elif $step | isstring then {} else [] end
    | if isarray and ($step | isnumber) and $step >= length then . + [range(length; $step + 1) | null] else . end
    | if $path | length > 1 then .[$step] |= _make_way($path[1:]) else . end
  end;
def _lacks_way($path): getpath($path[:-1]) | . == null or (isarray and ($path[-1] | isnumber) and $path[-1] >= length);
def _prepare(f): reduce [path(f) as $path | select($path != [] and _lacks_way($path)) | $path][] as $path (.; _make_way($path));
def setpath($path; $value): _make_way($path) | getpath($path) = $value;

def IN(candidates): . as $value | any(candidates; . == $value);
def IN(values; candidates): any(values; IN(candidates));
def INDEX(rows; key): reduce rows as $row ({}; .[$row | key | tostring] = $row);
def INDEX(key): INDEX(.[]; key);
def toarray: if isarray then . else [.] end;
def leaf_paths: paths(scalars);
def add(f): reduce f as $item (null; . + $item) | _whole;
def add: add(.[]);

def from_entries:
  reduce .[] as $entry ({};
    .[$entry | [.key, .k, .name, .Name, .Key, .K] | map(values)[0] | tostring] =
      ($entry | if has("value") then .value elif has("v") then .v else .Value end));
def with_entries(f): to_entries | map(f) | from_entries;

# All paths are found before any is removed, and the other keys keep their order.
def delpaths($paths): _delete($paths);
def del(f): delpaths([path(f)]);

def tostream:
  def events($path):
    if (isarray or isobject) and length > 0 then
      keys_unsorted as $keys | ($keys[] as $key | .[$key] | events($path + [$key])), [$path + [$keys[-1]]]
    else [$path, .] end;
  events([]);

def _field(write_string):
  if . == null then "" elif isstring then write_string
  elif isarray or isobject then error("\(type) cannot be written as one field; use tojson or join on it")
  else tostring end;
def _replace($old; $new): . / $old | join($new);
def @csv: map(_field("\"\(_replace("\""; "\"\""))\"")) | join(",");
def @tsv: map(_field(_replace("\\"; "\\\\") | _replace("\t"; "\\t") | _replace("\n"; "\\n") | _replace("\r"; "\\r"))) | join("\t");
def _join($separator): join($separator);
def join($separator): map(_field(.)) | _join($separator);
def _ltrimstr($start): ltrimstr($start);
def ltrimstr($start): if isstring then _ltrimstr($start) else . end;
def _rtrimstr($ending): rtrimstr($ending);
def rtrimstr($ending): if isstring then _rtrimstr($ending) else . end;
def _reverse: reverse;
def reverse: if . == null then [] elif isstring then explode | _reverse | implode else _reverse end;

# These take jq's regular expressions, which can look ahead and behind.
def match($pattern; $flags): _matches($pattern; $flags // "")[];
def match($pattern): if $pattern | isarray then match($pattern[0]; $pattern[1]) else match($pattern; "") end;
def test($pattern; $flags): isempty(match($pattern; $flags)) | not;
def test($pattern): isempty(match($pattern)) | not;
def _named: reduce (.captures[] | select(.name)) as $group ({}; .[$group.name] = $group.string);
def capture($pattern; $flags): match($pattern; $flags) | _named;
def capture($pattern): match($pattern) | _named;
def scan($pattern; $flags): match($pattern; "g" + $flags) | if .captures == [] then .string else [.captures[].string] end;
def scan($pattern): scan($pattern; "");
def split($pattern; $flags):
  [0, (match($pattern; "g" + $flags) | .offset, .offset + .length), length] as $bounds
  | [range(0; $bounds | length; 2) as $at | .[$bounds[$at]:$bounds[$at + 1]]];
def splits($pattern; $flags): split($pattern; $flags)[];
def splits($pattern): splits($pattern; "");
def sub($pattern; replacement; $flags):
  . as $text
  | reduce match($pattern; $flags) as $found (["", 0];
      [.[0] + $text[.[1]:$found.offset] + ($found | _named | replacement), $found.offset + $found.length])
  | .[0] + $text[.[1]:];
def sub($pattern; replacement): sub($pattern; replacement; "");
def gsub($pattern; replacement; $flags): sub($pattern; replacement; "g" + $flags);
def gsub($pattern; replacement): sub($pattern; replacement; "g");

# jaq reads `"12 kg"` as 12 and then fails, and jq only fails.
def _fromjson: fromjson;
def fromjson: [_fromjson] | if length == 1 then .[0] else error("the string is not one JSON value") end;
def tonumber:
  if isnumber then . else
    (strings | capture("^\\s*(?:\\+|(?<sign>-))?(?=\\.?\\d)0*(?<whole>\\d*)\\.?(?<part>(?<=\\.)\\d+)?(?<power>[eE][-+]?\\d+)?\\s*$"))
    // error("\(tojson) cannot be parsed as a number")
    | .sign + (.whole | if . == "" then "0" else . end) + (.part | if . then "." + . else "" end) + .power
    | _fromjson
  end;
