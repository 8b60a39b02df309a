AllCops:
  TargetRubyVersion: 3.1
  NewCops: enable
  SuggestExtensions: false

Style/StringLiterals:
  EnforcedStyle: double_quotes
Style/StringLiteralsInInterpolation:
  EnforcedStyle: double_quotes
Style/Documentation:
  Include: [packages/ruby/lib/**/*]

# It is pinned as the gem is built.
Gemspec/RequiredRubyVersion:
  Enabled: false

Metrics/ParameterLists:
  CountKeywordArgs: false
Metrics/MethodLength:
  Max: 15
Metrics/AbcSize:
  Max: 22
  Exclude: [packages/ruby/spec/**/*]
Metrics/CyclomaticComplexity:
  Max: 10
Metrics/PerceivedComplexity:
  Max: 10
Metrics/BlockLength:
  Exclude: [packages/ruby/spec/**/*]
