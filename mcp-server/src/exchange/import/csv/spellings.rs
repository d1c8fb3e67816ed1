//! The headers that release 0.1.0 did not know: Jira's in more languages, more helpdesks', and common ones.

use super::formats::Field::*;
use super::formats::{Format, PLAIN, Table};
use crate::exchange::import::vocabulary::{Codes, FRESHDESK_PRIORITIES, FRESHDESK_STATUSES};

/// English, Spanish, French, Portuguese, German, Polish and Korean.
#[rustfmt::skip]
pub const JIRA_HEADERS: Table = &[
    (ExternalId, &["Clé de ticket", "Clé", "Chave da item", "Chave do item", "Chave do problema", "Chave", "Vorgangsschlüssel",
        "Schlüssel", "Klucz zgłoszenia", "Klucz", "이슈 키"]),
    (ExternalId, JIRA_NUMBER),
    (OtherId, JIRA_NUMBER),
    (Subject, &["Résumé", "Resumo", "Zusammenfassung", "Podsumowanie", "요약"]),
    (Description, &["Descrição", "Beschreibung", "Opis", "설명"]),
    (Status, &["État", "Statut", "Situação", "Stan", "상태"]),
    (StatusCategory, &["Catégorie d'état", "Categoria do status", "Statuskategorie", "Kategoria statusu", "상태 범주"]),
    (StatusChangedAt, &["Status Category Changed", "Categoría de estado cambiada", "Catégorie d'état modifiée",
        "Categoria do status alterada", "Statuskategorie geändert", "Zmieniono kategorię statusu", "상태 범주 변경됨"]),
    (Priority, &["Priorité", "Prioridade", "Priorität", "Priorytet", "우선 순위"]),
    (Type, &["Type de ticket", "Tipo de item", "Tipo do item", "Vorgangstyp", "Typ zgłoszenia", "이슈 유형"]),
    (CustomerName, &["Rapporteur", "Relator", "Autor", "Osoba zgłaszająca", "보고자"]),
    (CustomerAccount, &["ID de rapporteur", "ID do relator", "ID des Autors", "ID osoby zgłaszającej", "보고자 ID"]),
    (AssigneeName, &["Personne assignée", "Responsável", "Zugewiesene Person", "Bearbeiter", "Osoba przypisana", "담당자"]),
    (AssigneeAccount, &["ID de la personne assignée", "ID de responsable", "ID do responsável", "ID der zugewiesenen Person",
        "ID osoby przypisanej", "담당자 ID"]),
    (CreatorName, &["Créateur", "Criador", "Ersteller", "Twórca", "작성자"]),
    (CreatorAccount, &["ID de créateur", "ID do criador", "Ersteller-ID", "ID twórcy", "작성자 ID"]),
    (Tags, &["Étiquettes", "Categorias", "Rótulos", "Stichwörter", "Etykiety", "레이블"]),
    (CreatedAt, &["Création", "Criado", "Erstellt", "Utworzono", "만듦"]),
    (UpdatedAt, &["Mise à jour", "Atualizado(a)", "Atualizado", "Aktualisiert", "Zaktualizowano", "업데이트"]),
    (ResolvedAt, &["Résolu", "Résolue", "Resolvido", "Erledigt", "Rozwiązane", "해결됨"]),
    (DueAt, &["Date d'échéance", "Échéance", "Data limite", "Data de entrega", "Fälligkeitsdatum", "Termin", "기한"]),
    (Comment, &["Commentaire", "Commenter", "Kommentar", "Kommentieren", "Komentarz", "Skomentuj", "댓글"]),
    (WorkLog, &["Consigner le travail", "Registrar trabalho", "Arbeit protokollieren", "Rejestruj pracę"]),
    (Parent, &["Clé parent", "Chave pai", "상위 키", "Pai", "Übergeordnet", "Element nadrzędny", "상위 항목"]),
    (ProjectKey, &["Project key", "Space key", "Clave del proyecto", "Clé de projet", "Chave do projeto", "Projektschlüssel",
        "Klucz projektu", "프로젝트 키"]),
    (Project, &["Project name", "Space name", "Nombre del proyecto", "Nom du projet", "Nome do projeto", "Projektname",
        "Nazwa projektu", "프로젝트 이름"]),
    (Sprint, &["Sprint", "스프린트"]),
    (StoryPoints, STORY_POINTS),
    (OriginalEstimate, &["Original estimate", "Estimación original", "Estimation originale", "Estimativa original",
        "Ursprüngliche Schätzung", "Pierwotne oszacowanie", "최초 추정치"]),
    (RemainingEstimate, &["Remaining Estimate", "Trabajo restante estimado", "Estimation restante",
        "Estimativa de trabalho restante", "Restschätzung", "Pozostały koszt", "남은 추정치"]),
    (Environment, &["Environment", "Entorno", "Environnement", "Ambiente", "Umgebung", "Środowisko", "환경"]),
];

const JIRA_NUMBER: &[&str] = &["ID de ticket", "ID da item", "ID do item", "Vorgangs-ID", "Id. zgłoszenia", "이슈 ID"];

pub const STORY_POINTS: &[&str] = &["Story Points", "Story point estimate", "Puntos de historia", "Pontos de história"];

pub const GITLAB: Format = Format {
    name: "GitLab CSV",
    source: "gitlab",
    signs: &[&["Issue ID", "Created At (UTC)"], &["Author Username", "Title"], &["Issue ID", "URL", "State", "Title"]],
    more_headers: &[
        (ExternalId, &["Issue ID", "IID"]),
        (Subject, &["Title"]),
        (Description, &["Description"]),
        (Status, &["State"]),
        (CustomerName, &["Author"]),
        (AssigneeName, &["Assignee"]),
        (Tags, &["Labels"]),
        (CreatedAt, &["Created At (UTC)"]),
        (UpdatedAt, &["Updated At (UTC)"]),
        (ClosedAt, &["Closed At (UTC)"]),
        (DueAt, &["Due Date"]),
        (StoryPoints, &["Weight"]),
        (OriginalEstimate, &["Time Estimate"]),
    ],
    estimate_unit: Some(1),
    ..UNRELEASED
};

pub const LINEAR: Format = Format {
    name: "Linear CSV",
    source: "linear",
    signs: &[
        &["Cycle Number"],
        &["Cycle Name"],
        &["Triaged", "Team"],
        &["ID", "Team", "Title", "Created", "Completed"],
    ],
    more_headers: &[
        (ExternalId, &["ID"]),
        (Subject, &["Title"]),
        (Description, &["Description"]),
        (Status, &["Status"]),
        (Priority, &["Priority"]),
        (Team, &["Team"]),
        (CustomerName, &["Creator"]),
        (AssigneeName, &["Assignee"]),
        (Tags, &["Labels"]),
        (CreatedAt, &["Created"]),
        (UpdatedAt, &["Updated"]),
        (ClosedAt, &["Completed", "Canceled"]),
        (DueAt, &["Due Date"]),
        (Parent, &["Parent issue"]),
        (RelatesTo, &["Related to"]),
        (BlockedBy, &["Blocked by"]),
        (Duplicates, &["Duplicate of"]),
        (Sprint, &["Cycle Name"]),
        (StoryPoints, &["Estimate"]),
    ],
    ..UNRELEASED
};

/// It writes either its columns' names or their labels.
pub const SERVICENOW: Format = Format {
    name: "ServiceNow CSV",
    source: "servicenow",
    signs: &[
        &["number", "short_description"],
        &["number", "assignment_group"],
        &["number", "caller_id"],
        &["sys_created_on"],
    ],
    more_headers: &[
        (ExternalId, &["number"]),
        (Subject, &["short_description"]),
        (Description, &["description"]),
        (Status, &["state", "incident_state"]),
        (Priority, &["priority"]),
        (Channel, &["contact_type"]),
        (CustomerName, &["caller_id", "Caller", "requested_for", "Affected User", "opened_by"]),
        (AssigneeName, &["assigned_to"]),
        (Team, &["assignment_group"]),
        (Organization, &["company"]),
        (CreatedAt, &["opened_at", "Opened", "sys_created_on", "Created"]),
        (UpdatedAt, &["sys_updated_on", "Updated"]),
        (ResolvedAt, &["resolved_at", "Resolved"]),
        (ClosedAt, &["closed_at", "Closed"]),
        (DueAt, &["due_date"]),
    ],
    // 3 is left out: an incident's "On Hold" is a task's "Closed Complete".
    status_codes: &[("1", "New"), ("2", "In Progress"), ("6", "Resolved"), ("7", "Closed"), ("8", "Canceled")],
    priority_codes: FIRST_IS_URGENT,
    ..UNRELEASED
};

pub const REDMINE: Format = Format {
    name: "Redmine CSV",
    source: "redmine",
    signs: &[&["Tracker", "Subject"]],
    more_headers: &[
        (ExternalId, &["#", "ID"]),
        (Subject, &["Subject"]),
        (Description, &["Description"]),
        (Status, &["Status"]),
        (Priority, &["Priority"]),
        (Type, &["Tracker"]),
        (CustomerName, &["Author"]),
        (AssigneeName, &["Assignee"]),
        (CreatedAt, &["Created"]),
        (UpdatedAt, &["Updated"]),
        (ClosedAt, &["Closed"]),
        (DueAt, &["Due date"]),
        (Parent, &["Parent task"]),
        (OriginalEstimate, &["Estimated time"]),
    ],
    estimate_unit: Some(3600),
    ..UNRELEASED
};

pub const BUGZILLA: Format = Format {
    name: "Bugzilla CSV",
    source: "bugzilla",
    signs: &[&["Bug ID", "Product", "Component"], &["bug_id", "short_desc"]],
    more_headers: &[
        (ExternalId, &["Bug ID"]),
        (Subject, &["Summary", "short_desc"]),
        (Status, &["Status", "bug_status"]),
        (Priority, &["Priority"]),
        (CustomerName, &["Reporter"]),
        (AssigneeName, &["Assignee", "assigned_to"]),
        (Tags, &["Keywords"]),
        (CreatedAt, &["Opened", "opendate", "creation_ts"]),
        (UpdatedAt, &["Changed", "changeddate", "Updated"]),
        (ClosedAt, &["Last Resolved", "cf_last_resolved"]),
        (Project, &["Product"]),
    ],
    empty: &["---", "--"],
    ..UNRELEASED
};

pub const AZURE_DEVOPS: Format = Format {
    name: "Azure DevOps CSV",
    source: "azure-devops",
    signs: &[&["Work Item Type", "Title"]],
    more_headers: &[
        (ExternalId, &["ID"]),
        (Subject, &["Title"]),
        (Description, &["Description"]),
        (Status, &["State"]),
        (Priority, &["Priority"]),
        (Type, &["Work Item Type"]),
        (CustomerName, &["Created By"]),
        (AssigneeName, &["Assigned To"]),
        (Tags, &["Tags"]),
        (CreatedAt, &["Created Date"]),
        (UpdatedAt, &["Changed Date"]),
        (ResolvedAt, &["Resolved Date"]),
        (StatusChangedAt, &["State Change Date"]),
        (Parent, &["Parent"]),
        (Project, &["Team Project"]),
        (Sprint, &["Iteration Path"]),
        (StoryPoints, &["Story Points", "Effort"]),
        (RemainingEstimate, &["Remaining Work"]),
    ],
    priority_codes: FIRST_IS_URGENT,
    estimate_unit: Some(3600),
    ..UNRELEASED
};

pub const ASANA: Format = Format {
    name: "Asana CSV",
    source: "asana",
    signs: &[&["Task ID", "Name", "Completed At"]],
    more_headers: &[
        (ExternalId, &["Task ID"]),
        (Subject, &["Name"]),
        (Description, &["Notes"]),
        (AssigneeName, &["Assignee"]),
        (AssigneeEmail, &["Assignee Email"]),
        (Tags, &["Tags"]),
        (CreatedAt, &["Created At"]),
        (UpdatedAt, &["Last Modified"]),
        (ResolvedAt, &["Completed At"]),
        (DueAt, &["Due Date"]),
        (Project, &["Projects"]),
    ],
    ..UNRELEASED
};

/// The answers of Freshdesk's API, saved as a table.
pub const FRESHDESK_API: Format = Format {
    name: "Freshdesk CSV",
    source: "freshdesk",
    signs: &[&["fr_due_by"], &["requester_id", "responder_id"]],
    more_headers: &[
        (ExternalId, &["id"]),
        (Subject, &["subject"]),
        (Description, &["description_text", "description"]),
        (Status, &["status"]),
        (Priority, &["priority"]),
        (Type, &["type"]),
        (CustomerAccount, &["requester_id"]),
        (AssigneeAccount, &["responder_id"]),
        (Tags, &["tags"]),
        (CreatedAt, &["created_at"]),
        (UpdatedAt, &["updated_at"]),
        (ClosedAt, &["stats.resolved_at", "stats.closed_at"]),
        (DueAt, &["due_by"]),
    ],
    empty: &["[]"],
    status_codes: FRESHDESK_STATUSES,
    priority_codes: FRESHDESK_PRIORITIES,
    ..UNRELEASED
};

const FIRST_IS_URGENT: Codes = &[("1", "Urgent"), ("2", "High"), ("3", "Medium"), ("4", "Low"), ("5", "Low")];

const UNRELEASED: Format = Format { headers: &[], ..PLAIN };

/// For a field that a file's own format leaves without a column.
#[rustfmt::skip]
pub const COMMON: Table = &[
    (ExternalId, &["Ticket number", "Ticket no", "Ticket#", "Incident ID", "Incident number", "Case number", "Case ID", "Issue number",
        "Request ID", "Bug ID", "Card ID", "Task ID", "Record ID", "Number"]),
    (Subject, &["Short description", "Ticket title", "Ticket name", "Issue title", "Issue summary", "Case subject", "Card Name",
        "Issue", "Título", "Asunto", "Assunto", "Titre"]),
    (Description, &["Issue description", "Card Description", "Body"]),
    (Status, &["Issue status", "Case status", "Incident status", "Request status", "Current status", "Ticket state", "Issue state",
        "Incident state", "Status (Ticket)", "State", "List Name"]),
    (Priority, &["Issue priority", "Case priority", "Priority level", "Priority (Ticket)"]),
    (CustomerName, &["Author", "Caller", "Contact name"]),
    (AssigneeName, &["Ticket owner", "Case owner", "Assigned agent", "Agent name", "Owner"]),
    (Team, &["Assignment group", "Assigned group", "Assigned team", "Queue"]),
    (CreatedAt, &["Created At (UTC)", "Created on", "Created date", "Create date", "Date created", "Creation date", "Creation time",
        "Create time", "Opened at", "Opened", "Opened date", "Open date", "Date opened", "Date/Time Opened", "Submitted at",
        "Submit date", "Date submitted", "Reported date", "Date reported", "Date logged", "Date received",
        "Created Time (Ticket)"]),
    (UpdatedAt, &["Updated At (UTC)", "Updated on", "Updated date", "Last updated", "Last update", "Last modified", "Last modified date",
        "Modified time", "Modified", "Changed", "Last activity date"]),
    (ResolvedAt, &["Resolved on", "Resolved date", "Date resolved", "Resolution date", "Solved date"]),
    (ClosedAt, &["Closed at", "Closed At (UTC)", "Closed on", "Closed date", "Close date", "Date closed", "Date/Time Closed", "Closed time",
        "Close time", "Ticket closed time", "Closure date", "Closed", "Completed at", "Completed on", "Completed date", "Completion date",
        "Completed"]),
    (StatusChangedAt, &["Status changed at", "Status Category Changed"]),
    (DueAt, &["Deadline"]),
    (ProjectKey, &["Project key"]),
    (Project, &["Project name", "Project"]),
    (Sprint, &["Sprint"]),
    (StoryPoints, STORY_POINTS),
    (OriginalEstimate, &["Original estimate", "Original estimate (minutes)", "Original estimate (hours)", "Original estimate (seconds)",
        "Estimated hours"]),
    (RemainingEstimate, &["Remaining estimate", "Remaining estimate (minutes)", "Remaining estimate (hours)",
        "Remaining estimate (seconds)"]),
    (Environment, &["Environment"]),
];
