//! Other helpdesks' words for statuses and priorities. Case, spaces, accents and punctuation do not matter.

use std::collections::HashMap;
use std::sync::LazyLock;

use unicode_normalization::UnicodeNormalization;

use crate::types::{Priority, Status};

/// Lower-case letters and digits only, without accents: "Won't Do" becomes "wontdo".
pub fn simplified(text: &str) -> String {
    if text.is_ascii() {
        let mut kept = text.to_ascii_lowercase();
        kept.retain(|c| c.is_ascii_alphanumeric());
        return kept;
    }
    text.nfkd().filter(|c| c.is_alphanumeric()).flat_map(char::to_lowercase).collect()
}

/// Trimmed and in lower case, with each accent and space encoded one way.
pub fn folded(text: &str) -> String {
    let text = text.trim();
    if text.is_ascii() { text.to_lowercase() } else { text.nfkc().flat_map(char::to_lowercase).collect() }
}

#[rustfmt::skip]
const STATUSES: &[(Status, &[&str])] = &[
    (Status::Open, &["open", "new", "todo", "backlog", "reopened", "selectedfordevelopment", "waitingforsupport",
        "abierto", "abierta", "nuevo", "nueva", "porhacer", "tareasporhacer", "reabierto", "reabierta",
        "à faire", "ouvert", "ouverte", "nouveau", "nouvelle", "rouvert", "rouverte",
        "a fazer", "para fazer", "tarefas pendentes", "itens pendentes", "aberto", "aberta", "novo", "reaberto", "aguardando pelo suporte",
        "zu erledigen", "aufgaben", "offen", "neu", "erneut geöffnet", "wiedereröffnet",
        "do zrobienia", "otwarte", "otwarty", "nowe", "nowy", "ponownie otwarte", "해야 할 일", "미해결", "다시 열림"]),
    (Status::InProgress, &["inprogress", "workinprogress", "inreview", "escalated", "encurso", "enprogreso", "enrevision",
        "en cours", "en cours de revue", "revue en cours", "em andamento", "em progresso", "em análise", "em revisão",
        "in arbeit", "in bearbeitung", "wird ausgeführt", "wird überprüft", "w toku", "w trakcie", "진행 중", "검토 중"]),
    (Status::Waiting, &["waiting", "pending", "hold", "onhold", "waitingforcustomer", "waitingoncustomer", "waitingonthirdparty",
        "pendiente", "enespera", "esperandoalcliente", "esperandoporelcliente", "en attente", "en attente du client",
        "pendente", "em espera", "aguardando", "aguardando cliente", "ausstehend", "wartend", "warten auf kunden",
        "oczekujące", "oczekuje", "wstrzymane", "보류 중"]),
    (Status::Resolved, &["resolved", "done", "solved", "completed", "listo", "hecho", "resuelto", "resuelta", "completado",
        "completada", "finalizado", "finalizada", "acabado", "acabada", "terminado", "terminada",
        "terminé", "terminé(e)", "fini", "fait", "résolu", "résolu(e)", "achevé",
        "concluído", "concluída", "itens concluídos", "feito", "resolvido", "resolvida", "solucionado",
        "fertig", "erledigt", "gelöst", "abgeschlossen", "gotowe", "zrobione", "rozwiązane", "rozwiązany", "zakończone", "ukończone",
        "완료", "해결됨"]),
    (Status::Closed, &["closed", "canceled", "cancelled", "declined", "rejected", "wontdo", "wontfix", "cerrado", "cerrada",
        "cancelado", "cancelada", "rechazado", "rechazada", "fermé", "fermé(e)", "clos", "clôturé", "annulé", "annulé(e)", "rejeté",
        "fechado", "fechada", "encerrado", "encerrada", "rejeitado", "geschlossen", "abgebrochen", "abgelehnt", "storniert",
        "zamknięte", "zamknięty", "anulowane", "odrzucone", "종료", "닫힘", "취소됨"]),
];

/// What these mostly mean. A workflow may use one otherwise, so a status category overrules them.
#[rustfmt::skip]
const USUAL_STATUSES: &[(Status, &[&str])] = &[
    (Status::Open, &["opened", "unconfirmed", "confirmed", "triage", "not started", "unstarted", "proposed", "unresolved"]),
    (Status::InProgress, &["active", "assigned", "started", "doing", "processing", "in development", "in testing", "testing"]),
    (Status::Waiting, &["awaiting", "blocked", "feedback", "needinfo", "paused", "suspended", "deferred"]),
    (Status::Resolved, &["complete", "finished", "fixed", "verified", "fulfilled", "released", "pronto",
        "resolve", "deployed", "shipped", "delivered", "implemented", "resolution provided", "entregado", "solucionada", "atendido",
        "entregue", "traité", "traitée", "finalisé", "finalisée", "achevée", "beendet", "behoben", "umgesetzt", "zakończony",
        "ukończony", "wykonane", "gotowy", "completato", "risolto", "fatto", "klaar", "gereed", "afgerond", "opgelost", "klar",
        "hotovo", "tamam", "tamamlandı", "selesai", "готово", "выполнено", "решен", "решена", "решено", "完成", "已完成", "已解决",
        "完了", "解決済み"]),
    (Status::Closed, &["closed complete", "closed incomplete", "closed skipped", "closed successful", "closed unsuccessful",
        "merged", "removed", "duplicate", "duplicated", "archived", "abandoned", "withdrawn", "invalid", "obsolete", "spam",
        "not a bug", "works for me", "cannot reproduce", "not planned", "duplicado", "descartado",
        "close", "cancel", "clôturée", "anulado", "anulada", "anulowany", "odrzucony", "chiuso", "annullato", "gesloten", "stängd",
        "закрыт", "закрыта", "закрыто", "отменено", "关闭", "已关闭", "クローズ"]),
];

/// Beside one of these, a word for done tells of what is still to come: "Not done", "Listo para QA".
#[rustfmt::skip]
const HEDGES: &[&str] = &[
    "not", "no", "non", "un", "pas", "nicht", "nie", "nao", "sin", "sem", "be", "for", "to", "para", "pour", "zur", "fur", "do",
    "pending", "awaiting", "waiting", "ready", "almost", "nearly", "partially", "partly", "pre", "being",
];

/// Wherever one of these stands, the whole ticket has ended, and not one stage of it as in "Dev done".
const ENDINGS: &[&str] = &["resolved", "solved", "resuelto", "resolvido", "resolu", "gelost"];

/// These name the whole ticket, so "Work complete" says no less than "Complete".
const WHOLES: &[&str] =
    &["ticket", "issue", "case", "request", "incident", "task", "work", "job", "auto", "successfully"];

/// The words behind a helpdesk's numbers.
pub type Codes = &'static [(&'static str, &'static str)];

/// Numbers from 6 up are a helpdesk's own statuses, and the API does not say what they mean.
pub const FRESHDESK_STATUSES: Codes = &[("2", "Open"), ("3", "Pending"), ("4", "Resolved"), ("5", "Closed")];
pub const FRESHDESK_PRIORITIES: Codes = &[("1", "Low"), ("2", "Medium"), ("3", "High"), ("4", "Urgent")];

pub fn decoded(codes: Codes, text: &str) -> Option<&'static str> {
    codes.iter().find(|(code, _)| *code == text).map(|(_, word)| *word)
}

#[rustfmt::skip]
const PRIORITIES: &[(Priority, &[&str])] = &[
    (Priority::Low, &["low", "lowest", "minor", "trivial", "planning", "baja", "bajo", "masbaja", "muybaja", "menor",
        "basse", "bas", "faible", "mineure", "la plus basse", "la plus faible", "baixa", "baixo", "mais baixa", "muito baixa",
        "niedrig", "niedrigste", "sehr niedrig", "gering", "niski", "najniższy", "낮음", "가장 낮음"]),
    (Priority::Medium, &["medium", "normal", "moderate", "no priority", "media", "medio", "moyenne", "moyen", "normale", "mittel",
        "średni", "normalny", "보통"]),
    (Priority::High, &["high", "major", "alta", "alto", "mayor", "haute", "élevé", "élevée", "majeure", "hoch", "wysoki", "높음"]),
    (Priority::Urgent, &["urgent", "highest", "critical", "blocker", "immediate", "very high", "urgente", "masalta", "muyalta",
        "critica", "bloqueadora", "la plus haute", "la plus élevée", "critique", "bloquante", "mais alta", "muito alta", "crítico",
        "höchste", "sehr hoch", "kritisch", "dringend", "najwyższy", "krytyczny", "pilny", "가장 높음"]),
];

#[rustfmt::skip]
const TYPES: &[(&str, &[&str])] = &[
    ("question", &["question", "pregunta", "pergunta", "frage", "pytanie"]),
    ("incident", &["incident", "systemincident", "incidente", "incydent"]),
    ("problem", &["problem", "systemproblem", "problema", "problème"]),
    ("bug", &["bug", "defect", "error", "bogue", "fehler", "błąd", "버그"]),
    ("feature_request", &["featurerequest", "newfeature", "feature", "improvement", "nuevafuncion", "mejora",
        "nouvelle fonctionnalité", "amélioration", "nova função", "melhoria", "neue funktion", "verbesserung", "nowa funkcja"]),
    ("task", &["task", "subtask", "tarea", "subtarea", "tâche", "sous-tâche", "tarefa", "subtarefa", "aufgabe", "unteraufgabe",
        "zadanie", "podzadanie", "작업", "하위 작업"]),
];

#[rustfmt::skip]
const CHANNELS: &[(&str, &[&str])] = &[
    ("email", &["email", "mail", "outboundemail"]),
    ("web", &["web", "webform", "webwidget", "portal", "feedbackwidget"]),
    ("chat", &["chat", "messaging", "whatsapp"]),
    ("phone", &["phone", "voice", "voicemail", "phonecallinbound", "phonecalloutbound"]),
    ("social", &["social", "socialmedia", "twitter", "facebook"]),
    ("api", &["api", "webservice"]),
];

type Index<T> = LazyLock<HashMap<String, T>>;

fn index<T: Copy>(table: &[(T, &[&str])]) -> HashMap<String, T> {
    table.iter().flat_map(|(value, words)| words.iter().map(|word| (simplified(word), *value))).collect()
}

pub fn status(text: &str) -> Option<Status> {
    static INDEX: Index<Status> = LazyLock::new(|| index(STATUSES));
    INDEX.get(&simplified(text)).copied()
}

pub fn usual_status(text: &str) -> Option<Status> {
    static INDEX: Index<Status> = LazyLock::new(|| index(USUAL_STATUSES));
    INDEX.get(&simplified(text)).copied()
}

pub fn priority(text: &str) -> Option<Priority> {
    static INDEX: Index<Priority> = LazyLock::new(|| index(PRIORITIES));
    INDEX.get(&simplified(text)).copied()
}

/// A value of the column `tickets.type`.
pub fn ticket_type(text: &str) -> Option<&'static str> {
    static INDEX: Index<&str> = LazyLock::new(|| index(TYPES));
    INDEX.get(&simplified(text)).copied()
}

/// A value of the column `tickets.channel`.
pub fn channel(text: &str) -> Option<&'static str> {
    static INDEX: Index<&str> = LazyLock::new(|| index(CHANNELS));
    INDEX.get(&simplified(text)).copied()
}

/// For a status of the source's own making.
pub fn guess_status(text: &str, category: &str, has_resolution_time: bool) -> Status {
    let unfinished = |status: &Status| !status.is_done();
    status(category)
        .or_else(|| usual_status(text).filter(|status| status.is_done()))
        .or_else(|| ending(text))
        .or(has_resolution_time.then_some(Status::Resolved))
        .or_else(|| usual_status(text))
        .or_else(|| words(text).filter_map(status).find(unfinished))
        .or_else(|| words(text).filter_map(usual_status).find(unfinished))
        .unwrap_or(Status::Open)
}

/// The end that a status of several words tells of, as in "Closed - no reply", "Auto resolved" and "Done (verified)".
fn ending(text: &str) -> Option<Status> {
    const WORDS_READ: usize = 20;
    let words: Vec<String> = words(text).take(WORDS_READ).map(simplified).collect();
    let is_hedged = |words: &[String]| words.iter().any(|word| HEDGES.contains(&word.as_str()));
    let says_nothing = |word: &&String| WHOLES.contains(&word.as_str()) || word.parse::<u32>().is_ok();
    let first = words.iter().take_while(says_nothing).count();
    words.iter().enumerate().find_map(|(position, word)| {
        let certain = status(word).filter(|status| *status == Status::Closed || ENDINGS.contains(&word.as_str()));
        // "Close" and "Cancel" before another word ask for it: "Cancel requested".
        let is_request = matches!(word.as_str(), "close" | "cancel" | "resolve") && position + 1 < words.len();
        let leads = position == first && !is_request && !is_hedged(&words);
        let leading = || status(word).or_else(|| usual_status(word)).filter(|_| leads);
        certain.filter(|_| !is_hedged(&words[..position])).or_else(leading).filter(|status| status.is_done())
    })
}

/// For a priority such as "P1 - Critical" or "P3".
pub fn guess_priority(text: &str) -> Priority {
    let by_rank = || {
        words(text).find_map(|word| match simplified(word).as_str() {
            "p0" | "p1" => Some(Priority::Urgent),
            "p2" => Some(Priority::High),
            "p4" | "p5" => Some(Priority::Low),
            _ => None,
        })
    };
    let negated = words(text).any(|word| matches!(simplified(word).as_str(), "not" | "non" | "no"));
    // "5 very high" is more than high.
    let after_rank = priority(text.trim_start_matches(|c: char| !c.is_alphabetic()));
    after_rank
        .or_else(|| words(text).find_map(priority))
        .filter(|_| !negated)
        .or_else(by_rank)
        .unwrap_or(Priority::Medium)
}

pub fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty())
}
