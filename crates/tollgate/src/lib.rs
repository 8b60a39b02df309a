//! Answers "may this work run now?".
