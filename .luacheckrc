-- What Redis gives a script, and the `require` that script.rs puts around the files.
std = 'lua51'
read_globals = { 'redis', 'struct', 'KEYS', 'ARGV' }
max_line_length = 100
