# docs/languages.md
# prints: 苹果 mate60 手机 strasse strasse c++
# prints: the rtx-4090 isn't cheap 1.5 kw
sisg tokenize "苹果Mate60手机, STRASSE &amp; Straße, C++"
sisg tokenize "The RTX-4090 isn't cheap: 1.5 kW!"
