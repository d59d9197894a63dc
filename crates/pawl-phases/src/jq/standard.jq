# The built-in functions that take a filter as an argument, or that keep to a path. A name that starts with `_` is
# not for pipelines.

# --- Choosing.

def select(condition): if condition then . else empty end;
def error(message): message | error;

def values: select(. != null);
def nulls: select(. == null);
def booleans: select(isboolean);
def numbers: select(isnumber);
def strings: select(isstring);
def arrays: select(isarray);
def objects: select(isobject);
def iterables: select(isarray or isobject);
def scalars: select(isarray or isobject | not);
def isfinite: isnumber and (isinfinite | not);
def finites: select(isfinite);
def normals: select(isnormal);

# --- Generators.

def _descendants: ., (.[]? | _descendants);
def recurse: _descendants;
def recurse(children): ., (children | recurse(children));
def recurse(children; condition): recurse(children | select(condition));
def repeat(values): values, repeat(values);
def while(condition; next): select(condition) | ., (next | while(condition; next));
def until(condition; next): if condition then . else next | until(condition; next) end;

def range($end): range(0; $end);
def range($start; $end; $step):
  $start
  | if $step > 0 then while(. < $end; . + $step)
    elif $step < 0 then while(. > $end; . + $step)
    else empty
    end;

def limit($count; values):
  if $count < 0 then error("limit doesn't support negative count")
  elif $count == 0 then empty
  else label $enough | foreach values as $value ($count; . - 1; $value, (select(. <= 0) | break $enough))
  end;

def skip($count; values):
  if $count < 0 then error("skip doesn't support negative count")
  elif $count == 0 then values
  else foreach values as $value ($count; . - 1; select(. < 0) | $value)
  end;

def nth($index; values):
  if $index < 0 then error("nth doesn't support negative indices") else first(skip($index; values)) end;

def isempty(values): first((values | false), true);
def any(values; condition): first((values | select(condition) | true), false);
def all(values; condition): first((values | select(condition | not) | false), true);
def any(condition): any(.[]; condition);
def all(condition): all(.[]; condition);
def any: any(.);
def all: all(.);

# --- Lists and objects.

def first: .[0];
def last: .[-1];
def nth($index): .[$index];

def map(change): [.[] | change];
def map_values(change): .[] |= change;
def with_entries(change): to_entries | map(change) | from_entries;
def add(values): reduce values as $value (null; . + $value);
def walk(change): (if isobject then map_values(walk(change)) elif isarray then map(walk(change)) end) | change;

def sort_by(key): _sort_by(map([key]));
def group_by(key): _group_by(map([key]));
def unique_by(key): _unique_by(map([key]));
def min_by(key): _min_by(map([key]));
def max_by(key): _max_by(map([key]));

def in(container): . as $key | container | has($key);
def inside(whole): . as $part | whole | contains($part);

def indices($wanted):
  if isarray then .[if $wanted | isarray then $wanted else [$wanted] end]
  elif isstring and ($wanted | isstring) then _text_indices($wanted)
  else .[$wanted]
  end;
def index($wanted): indices($wanted) | first;
def rindex($wanted): indices($wanted) | .[-1:] | first;

def combinations:
  if length == 0 then [] else first[] as $head | .[1:] | combinations | [$head] + . end;
def combinations(count): . as $choices | [range(count) | $choices] | combinations;

def transpose: . as $rows | [range(map(length) | max // 0) as $column | $rows | map(.[$column])];

def INDEX(rows; key): reduce rows as $row ({}; .[$row | key | tostring] = $row);
def INDEX(key): INDEX(.[]; key);
def IN(candidates): any(candidates == .; .);
def IN(values; candidates): any(values == candidates; .);
def JOIN($index; rows; key): rows | [., $index[key]];
def JOIN($index; rows; key; combine): JOIN($index; rows; key) | combine;
def JOIN($index; key): [JOIN($index; .[]; key)];

# --- Paths.

def del(target): delpaths([path(target)]);
def paths(condition): path(.. | select(condition)) | select(. != []);
def paths: paths(true);
def pick(targets): . as $whole | reduce path(targets) as $path (null; setpath($path; $whole | getpath($path)));

def tostream:
  def events($path):
    if (isarray or isobject) and length > 0 then
      keys_unsorted as $keys | ($keys[] as $key | .[$key] | events($path + [$key])), [$path + [$keys[-1]]]
    else [$path, .]
    end;
  events([]);

def fromstream(events):
  foreach events as $event ({};
    (if .complete then {} end)
    | ($event[0] | length) as $depth
    | if ($event | length) == 2 then setpath(["value"] + $event[0]; $event[1]) | .complete = ($depth == 0)
      else .complete = ($depth == 1)
      end;
    select(.complete).value);

def truncate_stream(events): . as $depth | null | events | select((first | length) > $depth) | first |= .[$depth:];

# --- Numbers and dates.

def abs: if . < 0 then -. end;

def todateiso8601: strftime("%Y-%m-%dT%H:%M:%SZ");
def fromdateiso8601: strptime("%Y-%m-%dT%H:%M:%SZ") | mktime;
def todate: todateiso8601;
def fromdate: fromdateiso8601;

# --- Strings.

def trimstr($affix): ltrimstr($affix) | rtrimstr($affix);

# One argument is a pattern, or a list of a pattern and its flags.
def _pattern_and_flags:
  if isstring then [., null]
  elif isarray and length > 0 then .
  else error(type + " not a string or array")
  end;

def match(pattern; flags): _matches(pattern; flags)[];
def match($given): ($given | _pattern_and_flags) as [$pattern, $flags] | match($pattern; $flags);
def test($given): ($given | _pattern_and_flags) as [$pattern, $flags] | test($pattern; $flags);
def capture(pattern; flags): _cut(pattern; flags).groups[];
def capture($given): ($given | _pattern_and_flags) as [$pattern, $flags] | capture($pattern; $flags);

def scan($pattern; $flags):
  match($pattern; "g" + $flags) | if .captures == [] then .string else .captures | map(.string) end;
def scan($pattern): scan($pattern; null);

def splits($pattern; $flags): _cut($pattern; $flags + "g").gaps[];
def splits($pattern): splits($pattern; null);
def split($pattern; $flags): [splits($pattern; $flags)];

# The first output takes the first value of `replacement` at each match, the second the second, and so on.
def sub($pattern; replacement; $flags):
  . as $text
  | _cut($pattern; $flags) as {$gaps, $groups}
  | reduce range($groups | length) as $match ([];
      [$groups[$match] | replacement] as $values
      | reduce range($values | length) as $output (.; .[$output] += $gaps[$match] + $values[$output]))
  | if . == [] then $text else .[] + $gaps[-1] end;
def sub($pattern; replacement): sub($pattern; replacement; "");
def gsub($pattern; replacement; flags): sub($pattern; replacement; flags + "g");
def gsub($pattern; replacement): sub($pattern; replacement; "g");
