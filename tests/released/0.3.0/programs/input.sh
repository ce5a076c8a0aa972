# docs/input.md
# extended
sisg train --input reviews/ --column comment --output model --dry-run
sisg train --input logs/ --input 'archive/day=*/part-*.{gz,zst}' --output logs-model --dim 20
sisg train --input reviews/ --column title --column body --output both --dim 20
sisg train --input reviews/ --column body --where "lang = 'en' AND stars > 3" --sample 0.1 --output some --dim 20
sisg train --input survey.csv --column 'Would you recommend us?' --output survey --dim 20
sisg train --input chats.jsonl --column messages.content --output chats --dim 20
sisg train --input posts.parquet --column body --output posts --dim 20
sisg train --input old-export.csv --encoding cp1252 --output old --dim 20
sisg train --input text/ --output phrases --phrases --dim 20
sisg train --input text/ --output repeated --threads 1 --seed 0 --workers 4 --rounds-per-epoch 6 --dim 20 --epochs 1
sisg train skipgram -input corpus.txt -output spelled -dim 20 -epoch 5
