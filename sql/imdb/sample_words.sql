-- The dice and the words of the IMDb look-alike that sample.sql builds.
-- Every title, person and character is invented; a match with a real one is chance.
-- Only the vocabularies (genres, regions, languages, attributes) are IMDb's.

---------------------------------------------------------------------------------------------------
-- Dice. A roll depends on a number, a salt and the seed alone, so any row can repeat another row's
-- roll without a join. Not hash(n, seed, salt): its results for two salts are correlated.

CREATE OR REPLACE MACRO roll(n, salt) AS
    hash(xor(n::UBIGINT, hash(coalesce(getvariable('seed'), 1) || ' ' || salt)));
CREATE OR REPLACE MACRO pick(n, salt, sides) AS (roll(n, salt) % sides::UBIGINT)::BIGINT;  -- 0 to sides - 1
CREATE OR REPLACE MACRO fraction(n, salt) AS roll(n, salt)::DOUBLE / 2 ** 64;
CREATE OR REPLACE MACRO chance(n, salt, odds) AS fraction(n, salt) < odds;
CREATE OR REPLACE MACRO one_of(n, salt, choices) AS choices[1 + pick(n, salt, len(choices))];

-- One of the space-separated words. Repeat a word to make it likelier.
CREATE OR REPLACE MACRO word(n, salt, words) AS one_of(n, salt, regexp_extract_all(words, '\S+'));

-- A list as IMDb writes it.
CREATE OR REPLACE MACRO commas(items) AS nullif(array_to_string(items, ','), '');

---------------------------------------------------------------------------------------------------
-- People

CREATE OR REPLACE MACRO first_name(n, is_woman) AS CASE WHEN is_woman
    THEN word(n, 'first name', 'Ada Agnes Aiko Alma Amara Anika Beatriz Bridget Carmen Celia Chloé Clara
        Dagny Delia Edith Elena Esme Farah Frances Greta Hana Hazel Ilse Imogen Inés Irene Joan Judith Kavya
        Leila Lena Lucia Mabel Maren Mei Mira Nadia Nell Noor Odile Olga Paloma Priya Renée Rosa Ruth Sanne
        Selma Sofia Tamsin Thea Una Vera Willa Yara Zoë')
    ELSE word(n, 'first name', 'Abel Adrian Alden Amir Anders André Arjun Basil Bruno Calvin Cyrus Dario
        Desmond Edgar Elias Emil Felix Florian Gideon Hamid Hector Hugo Idris Ivan Jasper Joaquín Jonas Jörg
        Kenji Kofi Lars Leon Lionel Łukasz Malik Marek Mateo Milo Nikhil Noel Omar Oskar Otis Pavel Rafael
        Rufus Silas Søren Stefan Tariq Theo Tomas Victor Walter Wen Yusuf')
END;

CREATE OR REPLACE MACRO surname(n) AS
    word(n, 'stem', 'Ald Ansk Arv Bask Belm Brand Brev Cald Carv Corm Crast Dalv Dorn Drev Eld Esk Falk Fenn
        Forv Garn Gask Grell Hald Harn Hesk Holv Ilv Isk Jarn Jorv Kald Kesk Korv Lask Lenn Lorv Mald Marv
        Mesk Morn Nald Nerv Norr Olv Orm Osk Pald Pell Prask Quell Quarn Rald Resk Rov Sarn Selv Skarr Tald
        Tesk Thorv Ulm Vald Vask Vorn Wend Wesk Yarn Zeld Zorv')
    || word(n, 'joint', 'a e i o an en in er ar el ow ad')
    || word(n, 'ending', 'by croft dal dano ford gren ham holt kov lund mere mont nari quist rez rino sen ski
        stead ton vic wick worth zaki');

CREATE OR REPLACE MACRO person_name(n, is_woman) AS first_name(n, is_woman) || ' ' || surname(n);

CREATE OR REPLACE MACRO ancient_name(n) AS
    word(n, 'stem', 'Thera Kleo Philo Xeno Damo') || word(n, 'ending', 'mandros phantos stratides')
    || ' of ' || word(n, 'city', 'Myrrhos Kalydra Thessos');

-- The parts in a title, in billing order. Parts 0 to 20 are the seats. Part 21 is the lead in a second
-- role, and part 22 is the director as a writer.
CREATE OR REPLACE MACRO parts() AS [0, 21] || range(1, 11) || [22] || range(11, 21);
CREATE OR REPLACE MACRO seat_of(part) AS CASE part WHEN 21 THEN 0 WHEN 22 THEN 9 ELSE part END;
CREATE OR REPLACE MACRO craft(part) AS [
    'actor', 'actress', 'actor', 'actress', 'actor', 'actress', 'actor', 'self', 'self',
    'director', 'director', 'writer', 'writer', 'producer', 'composer', 'cinematographer', 'editor',
    'production_designer', 'casting_director', 'archive_footage', 'archive_sound',
    'actor', 'writer'][part + 1];
CREATE OR REPLACE MACRO odds(part) AS ([
    0.8, 0.75, 0.7, 0.65, 0.6, 0.5, 0.45, 0.15, 0.1,
    0.8, 0.06, 0.6, 0.3, 0.5, 0.25, 0.3, 0.35,
    0.1, 0.1, 0.04, 0.01, 0.03, 0.12]::DOUBLE[])[part + 1];

-- A JSON array, as text. Commas and escaped quotes inside the string defeat a naive split.
CREATE OR REPLACE MACRO characters(n, is_woman) AS '["' || CASE pick(n, 'role', 20)
    WHEN 0 THEN first_name(n, is_woman) || ', the ' || word(n, 'trade', 'Pilot Lodger Clerk Neighbour Cook')
    WHEN 1 THEN '\"' || word(n, 'nickname', 'Red Doc Lucky Slim Ace') || '\" ' || surname(n)
    WHEN 2 THEN word(n, 'rank', 'Dr. Captain Inspector Professor Judge') || ' ' || surname(n)
    WHEN 3 THEN word(n, 'extra', 'Narrator Nurse Reporter Guard Driver Stranger')
    WHEN 4 THEN first_name(n, is_woman) || '","Narrator'
    ELSE first_name(n, is_woman)
END || '"]';

---------------------------------------------------------------------------------------------------
-- Genres. Sci-Fi and Horror are commoner than in life, so that a small sample has enough to chart.

CREATE OR REPLACE MACRO main_genre(n, title_type, year) AS CASE
    WHEN title_type = 'video' AND chance(n, 'adult', 0.1) THEN 'Adult'
    WHEN title_type = 'videoGame' THEN word(n, 'genre', 'Action Action Adventure Fantasy Sci-Fi Sport')
    WHEN title_type = 'tvSpecial' THEN word(n, 'genre', 'Comedy Music Sport Documentary')
    WHEN title_type = 'tvSeries' THEN word(n, 'genre', 'Drama Drama Drama Drama Comedy Comedy Comedy Crime
        Romance Family Animation Sci-Fi Documentary Talk-Show Talk-Show News Reality-TV Game-Show')
    WHEN title_type = 'movie' AND year BETWEEN 1940 AND 1958 AND chance(n, 'noir', 0.1) THEN 'Film-Noir'
    WHEN year < 1975 AND chance(n, 'western', 0.08) THEN 'Western'
    ELSE word(n, 'genre', 'Drama Drama Drama Drama Drama Comedy Comedy Comedy Documentary Documentary Sci-Fi
        Sci-Fi Sci-Fi Horror Horror Horror Action Adventure Crime Romance Thriller Fantasy War Animation')
END;

CREATE OR REPLACE MACRO is_unscripted(genre) AS
    genre IN ('Documentary', 'Game-Show', 'News', 'Reality-TV', 'Sport', 'Talk-Show');

CREATE OR REPLACE MACRO side_genre(n, salt, genre) AS CASE
    WHEN genre = 'Documentary' THEN word(n, salt, 'Biography History Music Sport War')
    WHEN is_unscripted(genre) THEN word(n, salt, 'Comedy Family Music Sport')
    WHEN genre = 'Sci-Fi' THEN word(n, salt, 'Action Adventure Horror Thriller Drama')
    WHEN genre = 'Horror' THEN word(n, salt, 'Mystery Thriller Thriller Sci-Fi Fantasy Comedy')
    WHEN genre IN ('Action', 'Crime', 'Film-Noir', 'Thriller', 'War', 'Western')
        THEN word(n, salt, 'Action Adventure Crime Drama Drama Mystery Thriller')
    WHEN genre <> 'Adult' THEN word(n, salt, 'Adventure Comedy Drama Drama Family Fantasy Musical Romance')
END;

---------------------------------------------------------------------------------------------------
-- Titles

CREATE OR REPLACE MACRO place(n) AS
    word(n, 'place', 'Ash Brack Cinder Dun Elder Fallow Gull Harrow Ivel Kestrel Lark Marrow Nettle Oster
        Pender Quill Rook Sallow Tarn Umber Vesper Wither Yarrow')
    || word(n, 'place ending', 'bridge combe fell gate haven holm marsh moor mouth reach stow vale wick');

CREATE OR REPLACE MACRO phrase(n, adjectives, nouns) AS CASE pick(n, 'phrase', 6)
    WHEN 0 THEN 'The ' || word(n, 'adjective', adjectives) || ' ' || word(n, 'noun', nouns)
    WHEN 1 THEN word(n, 'adjective', adjectives) || ' ' || word(n, 'noun', nouns)
    WHEN 2 THEN 'The ' || word(n, 'noun', nouns) || ' of ' || place(n)
    WHEN 3 THEN 'The ' || place(n) || ' ' || word(n, 'noun', nouns)
    WHEN 4 THEN surname(n) || '''s ' || word(n, 'noun', nouns)
    ELSE place(n) || ': The ' || word(n, 'adjective', adjectives) || ' ' || word(n, 'noun', nouns)
END;

CREATE OR REPLACE MACRO english_title(n, genre) AS CASE
    WHEN genre = 'Sci-Fi' THEN phrase(n,
        'Orbital Synthetic Frozen Ninth Binary Drifting Quantum Outer Silicon Lunar Weightless Parallel',
        'Signal Colony Android Nebula Beacon Reactor Comet Satellite Replica Transmission Airlock Parallax')
    WHEN genre = 'Horror' THEN phrase(n,
        'Hollow Whispering Unburied Crawling Pale Rotting Sleepless Drowned Cursed Faceless Starving',
        'Cellar Crypt Scarecrow Séance Marionette Attic Coven Revenant Lullaby Effigy Ossuary Wraith')
    WHEN genre IN ('Action', 'Crime', 'Film-Noir', 'Thriller') THEN phrase(n,
        'Crooked Borrowed Ruthless Unmarked Counterfeit Midnight Burning Stolen Double Reckless',
        'Alibi Ransom Witness Getaway Ledger Informant Verdict Vendetta Stakeout Courier Dossier')
    WHEN genre IN ('War', 'Western') THEN phrase(n,
        'Dusty Lonesome Scorched Forgotten Outnumbered Broken Weary Lawless',
        'Outpost Rifle Convoy Ridge Garrison Crossing Bugle Scout Canyon Truce')
    WHEN genre IN ('Adventure', 'Animation', 'Family', 'Fantasy') THEN phrase(n,
        'Enchanted Clockwork Tiny Wandering Emerald Flying Sunken Marvellous Paper',
        'Dragon Compass Lantern Kingdom Otter Voyage Giant Balloon Wizard Treasure')
    WHEN genre = 'Comedy' THEN phrase(n,
        'Accidental Reluctant Awkward Spare Unlucky Part-Time Overdue Wrong Honorary',
        'Wedding Uncle Picnic Landlord Reunion Goat Inheritance Plumber Holiday Mayor')
    WHEN genre IN ('Game-Show', 'Reality-TV') THEN
        place(n) || ' ' || word(n, 'noun', 'Challenge Jackpot Makeover Quiz Showdown Kitchens')
    WHEN genre IN ('News', 'Talk-Show') THEN
        word(n, 'noun', 'Tonight Mornings Weekends Live Headlines') || ' with '
        || person_name(n, chance(n, 'host', 0.5))
    WHEN genre IN ('Documentary', 'Music', 'Sport') THEN phrase(n,
        'Vanishing Untold Living Hidden Unfinished Restless Changing',
        'River Archive Choir Glacier Workshop Marathon Migration Portrait Festival')
    ELSE phrase(n,
        'Quiet Distant Tender Unspoken Winter Bitter Fading Patient Late Faithful Narrow Amber',
        'Orchard Letter Promise Daughter Harbour Summer Waltz Homecoming Widow Garden Farewell Tide')
END;

-- NULL for a language without words here: such a release keeps the English title.
CREATE OR REPLACE MACRO foreign_title(n, language) AS CASE language
    WHEN 'de' THEN word(n, 'de', 'Schatten Rückkehr Nächte Grüße') || ' von ' || place(n)
    WHEN 'fr' THEN word(n, 'fr', 'L''été L''ombre Mémoires L''énigme') || ' de ' || place(n)
    WHEN 'es' THEN word(n, 'es', 'Sueños Crónica Canción Sombras') || ' de ' || place(n)
    WHEN 'it' THEN word(n, 'it', 'Ritorno Notte Mistero Libertà') || ' a ' || place(n)
    WHEN 'pt' THEN word(n, 'pt', 'Verão Missão Coração Segredos') || ' em ' || place(n)
    WHEN 'ru' THEN word(n, 'ru', 'Далёкий Стеклянный Забытый') || ' ' || word(n, 'ru2', 'маяк сад причал')
    WHEN 'ja' THEN word(n, 'ja', '霧 硝子 真夜中 遠い星') || 'の' || word(n, 'ja2', '灯台 手紙 約束 果樹園')
    WHEN 'cmn' THEN word(n, 'cmn', '遥远 沉默 雾中') || '的' || word(n, 'cmn2', '灯塔 果园 信号')
    WHEN 'hi' THEN word(n, 'hi', 'धुंध काँच सर्दी') || ' का ' || word(n, 'hi2', 'बगीचा ख़त किनारा')
END;

CREATE OR REPLACE MACRO episode_word(language) AS CASE language
    WHEN 'de' THEN 'Folge' WHEN 'fr' THEN 'Épisode' WHEN 'es' THEN 'Episodio' WHEN 'it' THEN 'Episodio'
    WHEN 'pt' THEN 'Episódio' WHEN 'ru' THEN 'Эпизод' WHEN 'ja' THEN 'エピソード' WHEN 'hi' THEN 'एपिसोड'
    ELSE 'Episode'
END;

---------------------------------------------------------------------------------------------------
-- Releases

-- 'region/language' of a title's nth release. The common ones go round a list, so they do not repeat.
CREATE OR REPLACE MACRO locale(n, nth, year) AS CASE
    WHEN year < 1991 AND chance(n * 64 + nth, 'historic', 0.1)
        THEN word(n * 64 + nth, 'locale', 'SUHH/ru CSHH/cs DDDE/de XWG/de XYU/sr')
    WHEN chance(n * 64 + nth, 'rare', 0.04)
        THEN word(n * 64 + nth, 'locale', 'XWW/en XWW/en XEU/en XAS/en XSA/es XKO/ko XKV/sq XPI/ar CSXX/sr
            NA/en HK/yue CH/gsw BE/qbn AT/qal')
    ELSE ['US/en', 'DE/de', 'FR/fr', 'JP/ja', 'ES/es', 'IT/it', 'IN/hi', 'PT/pt', 'GB/en', 'CA/fr', 'BR/pt',
          'MX/es', 'RU/ru', 'CN/cmn', 'AU/en', 'AR/es', 'SE/sv', 'PL/pl', 'TR/tr', 'GR/el', 'NL/nl', 'FI/fi',
          'KR/ko', 'TW/cmn', 'HU/hu', 'NO/no', 'EG/ar', 'ZA/en'][1 + (pick(n, 'locale', 8) + nth - 1) % 28]
END;

CREATE OR REPLACE MACRO release_types(n) AS CASE
    WHEN chance(n, 'two types', 0.005)
        THEN word(n, 'type', 'dvd festival tv') || chr(2) || word(n, 'second type', 'video working')
    WHEN chance(n, 'display', 0.12) THEN 'imdbDisplay'
    WHEN chance(n, 'typed', 0.03)
        THEN word(n, 'type', 'alternative alternative dvd festival tv video working')
END;

CREATE OR REPLACE MACRO release_attributes(n) AS CASE
    WHEN chance(n, 'two attributes', 0.003) THEN 'literal title' || chr(2) || 'reissue title'
    WHEN chance(n, 'attribute', 0.01) THEN one_of(n, 'which attribute',
        ['alternative spelling', 'complete title', 'dubbed version', 'new title', 'short title'])
END;
