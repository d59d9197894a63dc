def range($from; $to; $by): pawl_range($from; $to; $by) | pawl_round;

def path(f): pawl_start_path | pawl_path(f);
def path_value(f): pawl_start_path | pawl_path_value(f);

def matches($pattern; $flags): pawl_pay_for_regex($pattern; $flags) | pawl_matches($pattern; $flags);
def split_matches($pattern; $flags): pawl_pay_for_regex($pattern; $flags) | pawl_split_matches($pattern; $flags);
def split_($pattern; $flags): pawl_pay_for_regex($pattern; $flags) | pawl_split($pattern; $flags);

# A Bessel function loops as often as its order says.
def jn($order; $x): pawl_spend($order) | pawl_jn($order; $x);
def yn($order; $x): pawl_spend($order) | pawl_yn($order; $x);

# A few characters of a format can ask for hundreds of padding.
def strftime($format): pawl_spend($format | length * 16) | pawl_strftime($format);
def strflocaltime($format): pawl_spend($format | length * 16) | pawl_strflocaltime($format);

# These build an automaton at every call.
def escape_html: pawl_spend(1000) | pawl_escape_html;
def unescape_html: pawl_spend(1000) | pawl_unescape_html;
